"""What the broker sources are made of: addresses, credentials, links and the merge of partitions."""
