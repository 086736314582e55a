"""The state directory: checkpoints of named arrays, and tables that only grow."""
