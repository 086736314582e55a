"""One stream's per-node state, in shards on the workers of a Dask cluster.

`sharded_network` stands in for the node tables, and turns their methods into `calls`. `shards` logs those, so
that it can replace a lost worker, and `actor_pool` carries them to each `shard`. `division` repartitions a
checkpoint for another number of workers.
"""
