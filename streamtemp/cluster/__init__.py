"""One stream's per-node state, in shards on the workers of a Dask cluster.

`network` stands in for the node tables, and turns their methods into `calls`. `shards` logs those, so that it
can replace a lost worker, and `crew` carries them to each `shard`. `division` deals a saved state out anew.
"""
