"""From files to records: finding, unpacking and recognising logs, sorting them, and following them."""
