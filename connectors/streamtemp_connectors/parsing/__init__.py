"""From records to events: a log's layout, its columns, its way of telling the time, and each row's fate."""
