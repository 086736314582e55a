"""Node embeddings and next-link recommendations for networks that change."""
