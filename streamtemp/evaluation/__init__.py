"""How well a model predicts: negative sampling, metrics, test-then-train scoring and published protocols."""
