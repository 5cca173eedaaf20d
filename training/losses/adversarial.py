"""Eqs. 3-7. Logits are ([heads,] pictures, positions); means over the pictures stand for the paper's sums over K."""

from torch import Tensor
from torch.nn.functional import softplus


def realness_loss(logits: Tensor) -> Tensor:
    """-log D: the generators' term of Eq. 3 and the real term of Eq. 4."""
    return softplus(-logits).mean()


def conditional_loss(
    real: Tensor, fake: Tensor, mismatched: Tensor | None = None, share: float = 0, counted: Tensor | None = None
) -> Tensor:
    """Eq. 4. The `counted` rows of real photos under another caption take `share` of the negatives' weight."""
    negatives = realness_loss(-fake)
    if mismatched is not None and counted is not None:
        wrong = (softplus(mismatched) * counted[:, None]).mean() * len(counted) / counted.sum().clamp(min=1)
        negatives = negatives + share * counted.any() * (wrong - negatives)
    return realness_loss(real) + negatives


def relativistic_loss(favoured: Tensor, other: Tensor) -> Tensor:
    """Eqs. 5-7: each favoured logit should lie above the others' average, and each other below the favoured's."""
    favoured_mean, other_mean = (logits.mean((-2, -1), keepdim=True) for logits in (favoured, other))
    return realness_loss(favoured - other_mean) + realness_loss(favoured_mean - other)
