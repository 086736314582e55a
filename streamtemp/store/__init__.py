"""The state directory: checkpoints of named arrays, and append-only output tables."""
