"""Eq. 1: AttnGAN's word and sentence matching loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.matcher import Embedding
from crdcgan.models.text import Text

REGION_SHARPNESS, WORD_SHARPNESS, POSTERIOR_SHARPNESS = 4.0, 5.0, 10.0  # gammas 1, 2 and 3


def sentence_scores(pictures: Tensor, sentences: Tensor) -> Tensor:
    """(pictures, captions) cosines."""
    return F.normalize(pictures.float(), dim=1) @ F.normalize(sentences.float(), dim=1).T


def word_scores(regions: Tensor, words: Tensor, mask: Tensor) -> Tensor:
    """(pictures, captions): how well each word of a caption finds a region of the picture."""
    dots = (words.flatten(0, 1) @ regions.mT).unflatten(1, mask.shape)  # (pictures, captions, tokens, regions)
    shares = dots.masked_fill(~mask[..., None], -torch.inf).softmax(2)
    attention = (REGION_SHARPNESS * shares).softmax(3).flatten(1, 2)
    # |attention @ regions| through the regions' Gram matrix, which spares forming a context vector per word.
    context_norms = ((attention @ (regions @ regions.mT)) * attention).sum(2).float().clamp(min=1e-8).sqrt()
    word_norms = words.float().square().sum(2).clamp(min=1e-8).sqrt()
    cosines = ((attention * dots.flatten(1, 2)).sum(2) / context_norms).unflatten(1, mask.shape) / word_norms
    return (WORD_SHARPNESS * cosines).masked_fill(~mask, -torch.inf).logsumexp(2)


def retrieval_loss(scores: Tensor, groups: Tensor) -> Tensor:
    """Picture i should find caption i, and the reverse. Pairs of one class (equal `groups`) are no negatives."""
    own = torch.arange(len(scores), device=scores.device)
    same_class = (groups[:, None] == groups) & (own[:, None] != own)
    logits = (POSTERIOR_SHARPNESS * scores.float()).masked_fill(same_class, -torch.inf)
    return F.cross_entropy(logits, own) + F.cross_entropy(logits.T, own)


def matching_loss(embedding: Embedding, text: Text, groups: Tensor) -> Tensor:
    """Eq. 1 for one generator: picture i was drawn from, or photographed for, caption i."""
    words = retrieval_loss(word_scores(embedding.regions, text.words, text.mask), groups)
    return words + retrieval_loss(sentence_scores(embedding.picture, text.sentence), groups)
