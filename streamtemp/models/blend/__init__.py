"""The default model: counts, walks, trends and vectors, mixed by a ranker that learns from the stream."""

from streamtemp.models.blend.blend import Blend

__all__ = ["Blend"]
