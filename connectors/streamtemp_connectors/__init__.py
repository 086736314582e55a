"""Sources of events: files and brokers."""
