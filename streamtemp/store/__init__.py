"""The state directory: checkpoints of named arrays, their journals, and append-only output tables."""
