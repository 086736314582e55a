"""Each node's strongest contacts and its totals, which `blend` and `factors` both read."""
