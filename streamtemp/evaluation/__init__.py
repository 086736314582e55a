"""How well a model predicts: negatives, metrics, the prequential step and published protocols."""
