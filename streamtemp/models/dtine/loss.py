"""The random-walk loss, with noise k drawn in proportion to degree^¾.

    (11) loss = Σ_i Σ_{j on i's walk} [−log σ(z_ij) − Q·E_k log σ(−z_ik)] + ν·‖W‖²,    z_ij = hˢ_i·hˢ_j

Most pairs are unlinked and call for z far below zero, which dot products cannot give to all of them at once.
Training on them therefore costs skill. With `cosine`, z_ij = 8·cos(hˢ_i, hˢ_j) − 5 instead.
"""

from torch import Tensor
from torch.nn.functional import normalize, softplus

_SHARPNESS, _OFFSET = 8.0, 5.0


def walk_loss(walks: Tensor, noise: Tensor, negatives: int, cosine: bool) -> Tensor:
    """Equation 11 without its last term, given the vectors along each walk and those of the noise."""
    if cosine:
        walks, noise = normalize(walks, dim=2, eps=1e-6), normalize(noise, dim=1, eps=1e-6)
    starts, visited = walks[:, 0], walks[:, 1:]
    near, far = (visited * starts[:, None]).sum(2), starts @ noise.T
    if cosine:
        near, far = _SHARPNESS * near - _OFFSET, _SHARPNESS * far - _OFFSET
    return softplus(-near).sum() + negatives * visited.shape[1] * softplus(far).mean(1).sum()
