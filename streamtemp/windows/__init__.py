"""Cuts the stream of events into windows: the watermark, window assignment and the `Snapshot`."""
