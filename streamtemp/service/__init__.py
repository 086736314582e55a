"""Running for months: following a live source, and answering over HTTP."""
