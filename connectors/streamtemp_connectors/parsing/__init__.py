"""From records to columns: a log's separator and header, the role of each column, and filters."""
