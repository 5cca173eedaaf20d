"""Made-up edits with known answers, such as "this bird has a blue head" for any bird.

Real captions cannot teach an editor to leave the rest alone: most birds with a red head are red all over.
"""

from random import Random

import torch
from crdcgan.training.data.batches import Corpus, tokenise
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.layers import to_rows
from crdcgan.models.model import Model
from crdcgan.models.painter import PaintingEditor
from crdcgan.models.places import Places, region_of

STEPS, BATCH, PALETTE_SAMPLES = 600, 128, 4096
SPREAD = 0.06  # rewards attention for covering the whole part instead of its surest point
PART_EMPHASIS = 3  # a part is small, and would otherwise be cheapest to ignore
WHOLE_LENIENCY = 0.6  # a real red bird is not red to its toes, and the other losses should have a say
NEAR_COLOUR = 0.22
LEAST_PART_SHARE = 0.003


def fit_places(places: Places, model: Model, corpus: Corpus, masks: Tensor, colours: Tensor, parts: Tensor) -> None:
    """A phrase such as "red head" points to wherever photos with that phrase have the colour that "red" predicts."""
    ids, device = model.tokenizer.backend.get_vocab(), places.palette.device
    phrases = ((i, *phrase) for i in corpus.training for phrase in corpus.mixer.phrases(corpus.records[i]))
    known = [(photo, ids[colour], ids[part]) for photo, colour, part in phrases if colour in ids and part in ids]
    places.colour_uses.zero_()
    if not known:
        return
    photos, colour_ids, part_ids = torch.tensor(known).T
    places.colour_uses.copy_(colour_ids.bincount(minlength=len(ids)))
    places.part_uses.copy_(F.threshold(part_ids.bincount(minlength=len(ids)).float(), LEAST_PART_SHARE * len(known), 0))
    names, classes = colour_ids.unique(return_inverse=True)
    chances = classes.bincount()[classes] ** -0.5  # rare colours are vivid, and tell the most about places
    namer = nn.Sequential(nn.Linear(3, 32), nn.GELU(), nn.Linear(32, len(names)), nn.LogSoftmax(2)).to(device)

    def evidence(count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For random phrases: the class, and at each place its colour, the log-attention and the class's log-chance."""
        rows = torch.multinomial(chances, count, replacement=True)
        mask, rgb, own_parts = (table[photos[rows]].to(device, torch.float32) for table in (masks, colours, parts))
        named, rgb = classes[rows].to(device), to_rows(rgb)
        fits = namer(4 * rgb - 2).gather(2, named[:, None, None].expand(-1, rgb.shape[1], 1))[..., 0]
        return named, rgb, places(own_parts, mask, part_ids[rows].to(device)).log_softmax(1), fits

    optimiser = torch.optim.Adam([*places.parameters(), *namer.parameters()], 0.01)
    for _ in range(min(STEPS, len(known))):
        _, _, attention, fits = evidence(BATCH)
        (SPREAD * (attention.exp() * attention).sum(1) - (attention + fits).logsumexp(1)).mean().backward()
        optimiser.step()
        optimiser.zero_grad()
    with torch.no_grad():
        named, rgb, attention, fits = evidence(PALETTE_SAMPLES)
        weights = (attention + 3 * fits).exp()  # favours the clearest examples of each colour
        for number, name in enumerate(names):
            own = weights * (named == number)[:, None] + 1e-30
            places.palette[name] = (own[..., None] * rgb).sum((0, 1)) / own.sum()


def exercise_loss(places: Places, model: Model, corpus: Corpus, mask: Tensor, colours: Tensor, parts: Tensor) -> Tensor:
    """Asks for a part's colour, the whole subject's, or both, and scores the editor's colours and its gate."""
    editor, count = model.generators, len(mask)
    assert isinstance(editor, PaintingEditor)
    if not (places.colour_uses.any() and places.part_uses.any() and corpus.mixer.subject):
        return torch.zeros((), device=mask.device)
    wholes, accents = torch.multinomial(places.colour_uses.cpu() ** 0.25, 2 * count, replacement=True).view(2, count)
    words, kinds = (
        torch.multinomial(places.part_uses.cpu() ** 0.75, count, replacement=True),
        torch.randint(5, (count,)),
    )
    whole, partial = kinds >= 2, kinds != 4
    word, random = model.tokenizer.vocabulary.__getitem__, Random(int(torch.randint(2**31, ())))
    rows = zip(wholes.tolist(), accents.tolist(), words.tolist(), whole, partial, strict=True)
    prompts = [
        corpus.mixer.prompt(word(a) if w else "", (word(b), word(c)) if p else None, random) for a, b, c, w, p in rows
    ]
    with torch.no_grad():
        text = model.text_encoder(tokenise(model.tokenizer, model.config.text, prompts).to(mask.device))
        logits = places(parts, mask, words.to(mask.device))
        whole, partial = (kind.to(mask.device)[:, None, None, None] for kind in (whole, partial))
        region = region_of(logits).view_as(mask) * partial
        main, accent = (places.palette[ids][..., None, None] for ids in (wholes, accents))
        wanted, opened = torch.where(whole, main.lerp(accent, region), accent), torch.maximum(region, whole)
    painted, gate, _ = editor.decide(parts, colours, text)
    # Where the photo is already about that colour, the gate is left to the reconstruction loss, which shuts it.
    settled = opened * (2 - (wanted - colours).abs().amax(1, keepdim=True) / NEAR_COLOUR).clamp(0, 1)
    errors = opened * (painted.sigmoid() - wanted).abs().mean(1, keepdim=True)
    errors = errors + 0.3 * (1 - settled) * (gate - opened).square()
    weights = mask * (1 + PART_EMPHASIS * region - WHOLE_LENIENCY * whole)
    return (weights * errors).sum() / (weights.sum() + 1)
