"""Eqs. 3-7. Logits are (pictures, positions); means over the pictures stand for the paper's sums over K."""

from torch import Tensor
from torch.nn.functional import softplus


def realness_loss(logits: Tensor) -> Tensor:
    """-log D: the generators' term of Eq. 3 and the real term of Eq. 4."""
    return softplus(-logits).mean()


def conditional_loss(
    real: Tensor, fake: Tensor, mismatched: Tensor | None = None, mismatched_share: float = 0
) -> Tensor:
    """Eq. 4. Real photos under another caption take `mismatched_share` of the negatives' weight."""
    negatives = realness_loss(-fake)
    if mismatched is not None:
        negatives = negatives.lerp(realness_loss(-mismatched), mismatched_share)
    return realness_loss(real) + negatives


def relativistic_loss(favoured: Tensor, other: Tensor) -> Tensor:
    """Eqs. 5-7: each favoured logit should lie above the others' average, and each other below the favoured's."""
    return realness_loss(favoured - other.mean()) + realness_loss(favoured.mean() - other)
