"""What is known of the network: node ids, tables with a row for each node, and the seen pairs."""
