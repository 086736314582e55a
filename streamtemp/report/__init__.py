"""Pages that show an engine's results, each a single HTML file that works offline."""

from streamtemp.report.notebook import Report

__all__ = ["Report"]
