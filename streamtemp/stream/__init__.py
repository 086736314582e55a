"""Events, windows and snapshots, and what the engine knows of nodes and pairs."""
