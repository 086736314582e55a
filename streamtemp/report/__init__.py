"""Pages that show an engine's results, each a single HTML file that works offline."""
