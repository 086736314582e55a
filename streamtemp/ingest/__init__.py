"""Columns in, validated events and rejected rows out: ids, times and weights, however they arrive."""
