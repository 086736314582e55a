"""Finds the best k nodes for a query: candidate filters, and exact and approximate vector search."""
