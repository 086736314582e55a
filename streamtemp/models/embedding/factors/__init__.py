"""`factors`, the embedding that is made for retrieval.

| file | its job |
|---|---|
| `factors` | the model, which ties the rest together |
| `least_squares` | moves the tastes of a window's nodes |
| `attribute_tastes` | tastes from the catalog |
| `popularity` | the last coordinates of a vector |
| `profiles` | the parts of a source's query vector |
| `profile_weights` | learns how much each part counts |
"""

from streamtemp.models.embedding.factors.factors import Factors

__all__ = ["Factors"]
