"""The `Model` contract, and the models."""
