"""Made-up prompts for the generators, such as "a black bird with a yellow head", marked by a trained editor.

Photos teach which colours a picture has, but hardly where they go: few species swap one another's colours.
"""

from random import Random
from typing import NamedTuple

import torch
from crdcgan.training.data.captions import SHADES, CaptionMixer
from crdcgan.training.losses.regularisers import region_colour_loss, shares
from crdcgan.training.precision import Precision
from crdcgan.training.settings import TeacherSettings
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.fast import fast_form
from crdcgan.models.generators import Drawing
from crdcgan.models.painter import PaintingEditor
from crdcgan.models.places import region_of
from crdcgan.models.text import PAD
from crdcgan.tokenizer import Tokenizer
from crdcgan.weights.folder import StoredModel
from crdcgan.weights.sources import locate

BOTH_SHARE, PART_SHARE = 0.6, 0.15  # of the prompts; the others give the whole subject's colour alone
PART_WEIGHT = 0.7  # below the subject's, so that the subject's colour beats a blend of the two
COLOUR_WORDS = {*SHADES, *(shade for shades in SHADES.values() for shade in shades)}


class Exercise(NamedTuple):
    prompt: str
    colour: str  # the subject's, or ""
    phrase: tuple[str, str] | None  # a colour and its part


class Teacher:
    """The editor finds the subject and its parts in a picture, and knows what each colour word looks like."""

    def __init__(self, settings: TeacherSettings, mixer: CaptionMixer, precision: Precision) -> None:
        model = StoredModel(locate(settings.editor)).load(with_discriminator=True)
        if not (isinstance(model.generators, PaintingEditor) and model.critic and model.critic.places):
            raise ValueError(f"teacher.editor must be a compact editor, such as birds-edit, not {settings.editor}.")
        self.settings, self.mixer, self.precision = settings, mixer, precision
        self.editor = fast_form(model.generators, precision.device, precision.dtype)
        self.places, self.ids = model.critic.places.to(precision.device), model.tokenizer.backend.get_vocab()
        uses = zip(model.tokenizer.vocabulary, self.places.colour_uses.tolist(), strict=True)
        self.colours = {word: count**0.4 for word, count in uses if count and mixer.counts[word]}
        if unknown := [p for p in settings.parts if p not in self.ids or not self.places.part_uses[self.ids[p]]]:
            raise ValueError(f'teacher.parts holds "{unknown[0]}", which {settings.editor} knows as no part.')
        if len(self.colours) < 2 or not mixer.subject:
            raise ValueError('A teacher needs captions that name colours and one subject. Set teacher.editor="".')

    def exercises(self) -> list[Exercise]:
        random = Random(int(torch.randint(2**31, ())))
        return [self._exercise(random) for _ in range(self.settings.pictures)]

    def _exercise(self, random: Random) -> Exercise:
        colour, accent = random.choices(list(self.colours), list(self.colours.values()), k=2)
        kind, parts = random.random(), self.settings.parts
        names_part = parts and accent != colour and kind < BOTH_SHARE + PART_SHARE
        phrase = (accent, random.choice(parts)) if names_part else None
        colour = "" if phrase and kind < PART_SHARE else colour
        return Exercise(self.mixer.prompt(colour, phrase, random), colour, phrase)

    def key(self, exercises: list[Exercise], tokenizer: Tokenizer) -> Tensor:
        """For each exercise, the editor's ids of the subject's colour, the part's colour and the part, then the places
        of those colours in the prompt. No word is the padding's id, whose terms get no weight."""
        return torch.tensor(
            [
                [
                    *(self.ids.get(word, PAD) for word in (colour, *(phrase or ("", "")))),
                    *_colour_places(tokenizer, prompt),
                ]
                for prompt, colour, phrase in exercises
            ]
        )

    def losses(self, drawing: Drawing, twins: Tensor, key: Tensor) -> dict[str, Tensor]:
        """The part, and the rest of the subject, should each have its colour and attend to that colour's word.

        The background should attend to no word, or the cheapest answer is to flood the picture with the colours.
        It should also be that of the picture's twin, drawn from the same noise for a real caption.
        """
        pictures, (wholes, accents, parts), places = drawing.pictures[-1], key.T[:3], key[:, 3:]
        part, rest, background = self._regions(pictures, parts)
        rest = rest * (wholes != PAD)[:, None, None, None]
        cells, palette = F.adaptive_avg_pool2d(pictures, part.shape[-1]).float() / 2 + 0.5, self.places.palette
        on_part = PART_WEIGHT * region_colour_loss(cells, part, palette[accents])
        terms = {"taught_colour": on_part + region_colour_loss(cells, rest, palette[wholes])}
        drift = F.adaptive_avg_pool2d((pictures.float() - twins.float()).abs().mean(1, keepdim=True), part.shape[-1])
        terms["taught_background"] = (shares(self._regions(twins, parts)[2]) * drift).sum((1, 2, 3)).mean()
        if drawing.attention is not None:
            looks = drawing.attention.take_along_dim(places[..., None, None], 1).float()
            looks = torch.cat([looks, (1 - drawing.attention.float().sum(1, keepdim=True)).clamp(min=1e-3)], 1)
            surprise = -(F.adaptive_avg_pool2d(looks, part.shape[-1]) + 1e-8).log()
            terms["taught_attention"] = (
                (shares(torch.cat([rest, part, background], 1)) * surprise).sum((1, 2, 3)).mean()
            )
        return terms

    @torch.no_grad()
    def _regions(self, pictures: Tensor, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Weights for the part that each word names, for the rest of the subject, and for the background."""
        seen = F.interpolate(pictures, self.editor.config.size, mode="bilinear").clamp(-1, 1) / 2 + 0.5
        mask, parts, *_ = self.editor.see(seen.to(self.precision.dtype, memory_format=torch.channels_last))
        mask = F.avg_pool2d(mask, 8)
        region = region_of(self.places(parts, mask, words)).view_as(mask) * (words != PAD)[:, None, None, None]
        return (mask * region).square(), mask.square() * (1 - 2 * region).relu(), (1 - 2 * mask).relu()


def _colour_places(tokenizer: Tokenizer, prompt: str) -> tuple[int, int]:
    """The positions of the prompt's first colour word, the subject's, and of its last, the part's."""
    places = [place for place, token in enumerate(tokenizer.backend.encode(prompt).tokens) if token in COLOUR_WORDS]
    return (places[0], places[-1]) if places else (0, 0)
