"""Eqs. 3-7 for one discriminator, from one pass of it for both players."""

import torch
from crdcgan.training.losses.adversarial import conditional_loss, realness_loss, relativistic_loss
from crdcgan.training.objective import Terms
from crdcgan.training.settings import LossSettings
from torch import Tensor
from torch.nn.utils import parametrize

from crdcgan.models.discriminators import Discriminator, ProjectingDiscriminator

ANSWERS_SHARE = 0.3  # the discriminator's weight on the teacher's few pictures


def _stacked(heads: list[Tensor]) -> Tensor:
    """(heads, pictures, positions). Coarser heads repeat their logits, so that all heads weigh the same."""
    positions = max(logits.shape[1] for logits in heads)
    return torch.stack([own[..., None].expand(-1, -1, positions // own.shape[1]).flatten(1) for own in heads])


@parametrize.cached()  # one spectral norm for all of the step's verdicts
def contest(
    discriminator: Discriminator,
    real: list[Tensor],
    drawn: list[Tensor],
    sentences: Tensor,
    groups: Tensor,
    owners: Tensor,
    weights: LossSettings,
) -> tuple[Terms, Terms]:
    """The generators' terms and the discriminator's.

    Drawn picture i has the caption of photo `owners[i]`. Any further ones answer a teacher's exercises.
    """

    def judged(hidden: list[Tensor], sentences: Tensor) -> Tensor:
        return _stacked(discriminator.conditional_logits(hidden, sentences))

    real_hidden, drawn_hidden = discriminator(real), discriminator(drawn)
    fake_hidden = [hidden[: len(owners)] for hidden in drawn_hidden]
    on_real, on_fake = judged(real_hidden, sentences), judged(fake_hidden, sentences[owners])
    on_other = judged(real_hidden, sentences.roll(1, 0))
    differs = groups != groups.roll(1, 0)  # a caption of the same class may well be true of the photo
    generator = {"conditional": realness_loss(on_fake)}
    judge = {"conditional": conditional_loss(on_real, on_fake, on_other, weights.mismatched_share, differs)}
    if plain_fake := discriminator.plain_logits(fake_hidden):
        generator["conditional"] += realness_loss(_stacked(plain_fake))
        judge["conditional"] += conditional_loss(
            _stacked(discriminator.plain_logits(real_hidden)), _stacked(plain_fake)
        )
    if len(drawn[0]) > len(owners):  # judged under no sentence, since a made-up one would give the picture away
        on_photos, on_answers = (
            judged(hidden, sentences.new_zeros(len(hidden[0]), sentences.shape[1]))
            for hidden in (real_hidden, [hidden[len(owners) :] for hidden in drawn_hidden])
        )
        generator["taught_realism"] = realness_loss(on_answers)
        judge["taught_realism"] = ANSWERS_SHARE * conditional_loss(on_photos, on_answers)
    if weights.relativistic:
        generator["relativistic"] = relativistic_loss(on_fake, on_real)
        judge["relativistic"] = relativistic_loss(on_real, on_fake)
    if not isinstance(discriminator, ProjectingDiscriminator):  # the paper sums over its stages
        generator, judge = ({name: len(on_real) * term for name, term in own.items()} for own in (generator, judge))
    return generator, judge
