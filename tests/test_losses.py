from math import e, log

import pytest
import torch
from crdcgan.training.losses.adversarial import conditional_loss, realness_loss, relativistic_loss
from crdcgan.training.losses.category import category_loss, mixed_features
from crdcgan.training.losses.diversity import diversity_loss, mean_distances, region_distances
from crdcgan.training.losses.editing import paint_loss, text_adaptive_loss
from crdcgan.training.losses.matching import matching_loss, retrieval_loss, word_scores
from crdcgan.training.losses.moments import MomentMatcher, transport_matrix
from crdcgan.training.losses.regularisers import (
    anchor_colour_loss,
    anchor_loss,
    colour_consistency_loss,
    kl_loss,
    region_colour_loss,
    stage_agreement_loss,
)
from torch import tensor

from crdcgan.models.matcher import Embedding
from crdcgan.models.text import Text
from crdcgan.models.text_adaptive import text_log_score


def near(value):
    return pytest.approx(value, rel=1e-3, abs=1e-5)


def slope(loss, at):
    at = at.clone().requires_grad_()
    return torch.autograd.grad(loss(at), at)[0]


def test_conditional_loss_by_hand():
    real, fake, other = tensor([log(3)]), tensor([0.0]), tensor([[log(3)], [9]])  # D = 3/4, 1/2 and 3/4
    assert realness_loss(fake) == near(log(2))
    assert conditional_loss(real, fake) == near(-log(3 / 4) - log(1 / 2))
    first, neither = tensor([True, False]), tensor([False, False])
    assert conditional_loss(real, fake, other, 0.25, first) == near(-log(3 / 4) - 0.75 * log(1 / 2) - 0.25 * log(1 / 4))
    assert conditional_loss(real, fake, other, 0.25, neither) == conditional_loss(real, fake)


def test_players_push_the_fakes_logits_opposite_ways():
    zero = torch.zeros(3)
    assert (slope(realness_loss, zero) < 0).all()
    assert (slope(lambda fake: conditional_loss(zero, fake), zero) > 0).all()
    assert (slope(lambda real: conditional_loss(real, zero), zero) < 0).all()
    assert (slope(lambda other: conditional_loss(zero, zero, other[:, None], 0.2, zero == 0), zero) > 0).all()


def test_relativistic_loss_compares_with_the_other_sides_average():
    favoured, other = tensor([[0.0, 2.0]]), tensor([[0.0, 0.0]])
    assert relativistic_loss(favoured, other) == near((log(2) + log(1 + e**-2)) / 2 + log(1 + e**-1))
    assert relativistic_loss(favoured + 7, other + 7) == near(float(relativistic_loss(favoured, other)))
    assert (slope(lambda x: relativistic_loss(x, other), favoured) < 0).all()
    assert (slope(lambda x: relativistic_loss(favoured, x), other) > 0).all()


def test_word_score_by_hand_and_blind_to_padding():
    regions, words = torch.eye(2)[None], tensor([[[1.0, 0], [0, 1], [9, 9]]])
    own, other = e ** (4 * e / (e + 1)), e ** (4 / (e + 1))  # softmax over words, x 4, then over regions
    cosine = own / (own**2 + other**2) ** 0.5
    assert word_scores(regions, words, tensor([[True, True, False]])).item() == near(log(2 * e ** (5 * cosine)))


def test_retrieval_loss_by_hand_and_without_negatives_of_one_class():
    scores = tensor([[0.1, 0.0], [0.0, 0.1]])
    assert retrieval_loss(scores, tensor([0, 1])) == near(2 * log(1 + 1 / e))
    assert retrieval_loss(scores, tensor([4, 4])) == near(0)


def test_matching_loss_prefers_each_pictures_own_caption():
    features = torch.randn(4, 3, 16, generator=torch.Generator().manual_seed(0))
    text = Text(features, features.mean(1), torch.ones(4, 3, dtype=torch.bool))
    right, groups = Embedding(features, features.mean(1)), torch.arange(4)
    for wrong in (right._replace(regions=features.roll(1, 0)), right._replace(picture=right.picture.roll(1, 0))):
        assert matching_loss(wrong, text, groups) > matching_loss(right, text, groups) + 1


def test_diversity_loss_by_hand():
    pictures, noises = mean_distances(tensor([[[0.0], [1], [4]]])), 2 * (1 - torch.eye(3))[None]
    assert diversity_loss(pictures, noises) == near((2 + 2 + 2 / 3) / 3)
    assert diversity_loss(pictures, noises, "farthest") == near((2 / 4 + 2 / 3 + 2 / 4) / 3)
    assert diversity_loss(pictures, noises, target=tensor(1.0)) == near((0.5 + 0.5 + 0) / 3)
    assert region_distances(tensor([[[[1.0, 0], [1, 0]], [[0, 3], [2, 0]]]]))[0, 0, 1] == near(0.5)


@pytest.mark.parametrize("target", [None, tensor(5.0)])
def test_diversity_loss_moves_pictures_apart_and_stays_finite(target):
    def loss(pictures):
        return diversity_loss(mean_distances(pictures), 1 - torch.eye(pictures.shape[1])[None], target=target)

    low, high = slope(loss, tensor([[[0.0], [1.0]]])).flatten()
    assert low > 0 > high
    for degenerate in (torch.zeros(1, 3, 2), torch.zeros(1, 1, 2)):
        assert loss(degenerate).isfinite() and slope(loss, degenerate).isfinite().all()


def test_mixed_features_weight_fakes_by_their_cosine_with_the_photo():
    mixed = mixed_features(tensor([[2.0, 0]]), tensor([[[3.0, 4], [0, 1]]]))
    assert mixed[0].tolist() == near([1, 0, 0.6 * 0.6 / 2, 0.6 * 0.8 / 2])


@pytest.mark.parametrize(
    ("multi_label", "labels", "expected"),
    [(False, [True, False, False], log(e + e**0.5 + 1) - 1), (True, [True, False, True], (0.5 + 1.5) / 2)],
)
def test_category_loss_by_hand_and_skips_unlabelled_photos(multi_label, labels, expected):
    logits, labels = tensor([[1.0, 0.5, 0.0], [9, 9, 9]]), tensor([labels, [False] * 3])
    assert category_loss(logits, labels, multi_label) == near(expected)
    pushed = slope(lambda x: category_loss(x, labels, multi_label), logits)
    assert (pushed[0][labels[0]] < 0).all() and (pushed[0][~labels[0]] > 0).all() and not pushed[1].any()
    assert category_loss(logits[1:], labels[1:], multi_label) == 0


def test_kl_loss_by_hand():
    assert kl_loss(tensor([2.0, 0]), tensor([0.0, 1])) == near((2 + (e - 2) / 2) / 2)
    assert slope(lambda mean: kl_loss(mean, tensor([0.0])), tensor([2.0])) > 0


def test_stages_are_pulled_together():
    small, large = torch.zeros(1, 3, 2, 2), torch.full((1, 3, 4, 4), 0.5)
    assert colour_consistency_loss([small, large]) == near(0.25)
    assert stage_agreement_loss([small, large]) == near(0.5)
    for loss in (colour_consistency_loss, stage_agreement_loss):
        assert (slope(lambda x, loss=loss: loss([x, large]), small) < 0).all()


def test_anchored_pictures_are_pulled_to_their_photo():
    drawn, photo = torch.zeros(1, 3, 64, 64), torch.full((1, 3, 64, 64), 0.5)
    assert anchor_loss([drawn, drawn], [photo, drawn]) == near(0.125)
    assert anchor_colour_loss(drawn, photo) == near(0.5)
    assert (slope(lambda x: anchor_loss([x], [photo]) + anchor_colour_loss(x, photo), drawn) < 0).all()


def test_text_adaptive_score_by_hand_and_finite_at_extremes():
    logits = tensor([[[0.0, log(3)], [0.0, 0.0], [-50, -50]]])
    words, mask = tensor([[[1.0, 0], [0, 1], [5, 5]]]), tensor([[True, True, False]])
    assert text_log_score(logits, torch.zeros(1, 3, 2), words, mask).exp() == near((0.625 * 0.5) ** 0.5)
    assert text_log_score(logits - 500, torch.zeros(1, 3, 2), words, mask).isfinite()


def test_text_adaptive_loss_by_hand():
    own, other = tensor([log(0.5)]), tensor([log(0.75)])
    assert text_adaptive_loss(own, other) == near((log(2) + log(4)) / 2)
    assert slope(lambda x: text_adaptive_loss(x, other), own) < 0 < slope(lambda x: text_adaptive_loss(own, x), other)
    assert text_adaptive_loss(own, tensor([0.0])).isfinite()


def test_paint_loss_counts_only_the_subject():
    mask = tensor([[[[1.0, 0.0]]]])
    pushed = slope(lambda x: paint_loss(x, torch.ones(1, 3, 1, 2), mask), torch.zeros(1, 3, 1, 2))
    assert (pushed[..., 0] < 0).all() and not pushed[..., 1].any()


def test_region_colour_loss_by_hand_and_only_inside_the_region():
    cells, region, red = torch.zeros(1, 3, 1, 2), tensor([[[[1.0, 0.0]]]]), tensor([[1.0, 0, 0]])
    assert region_colour_loss(cells, region, red) == near((0.5 - 0.08) + 0.5 * (1 - 0.25))
    assert region_colour_loss(cells + red[..., None, None], region, red) == 0
    pushed = slope(lambda x: region_colour_loss(x, region, red), cells)
    assert pushed[0, 0, 0, 0] < 0 and not pushed[..., 1].any()


def test_the_transport_matrix_gives_one_covariance_the_other():
    source, target = tensor([[2.0, 1], [1, 3]]), tensor([[4.0, -1], [-1, 1]])
    matrix = transport_matrix(source, target)
    torch.testing.assert_close(matrix @ source @ matrix, target)
    torch.testing.assert_close(matrix, matrix.T)


def test_moment_matching_moves_a_narrow_shifted_set_towards_the_photos_and_widens_it():
    matcher, stream = MomentMatcher(3), torch.Generator().manual_seed(0)
    for _ in range(40):
        real, fake = torch.randn(2, 64, 3, generator=stream)
        fake = 0.2 * fake + 2
        pushed = slope(lambda x, real=real: matcher(real, x), fake)
        matcher.refresh()
    assert (pushed.mean(0) > 0).all() and (((fake - 2) * (pushed - pushed.mean(0))).sum(0) < 0).all()
