import numpy as np
import pytest
from PIL import Image
from test_pipeline import RED, same

from crdcgan import CRDCGANPipeline


@pytest.fixture(scope="module")
def judge():
    return CRDCGANPipeline.from_pretrained("birds", device="cpu", with_discriminator=True)


def test_attention_gives_a_map_per_word_over_the_same_picture(pipe):
    words = pipe.attention("A yellow bird with a black head", seed=2, index=1)
    assert words.words == ["A", "yellow", "bird", "with", "a", "black", "head"]
    assert words.maps.shape == (7, 32, 32) and words.maps.sum(0).max() <= 1.02
    assert same(words.image, pipe("a yellow bird with a black head", indices=[1], seed=2)[0])
    assert words.sheet().width == 6 * 256


def test_swap_draws_a_row_per_word_on_the_same_noise(pipe):
    sheet = pipe.swap(RED, "RED", ["blue"], k=2, seed=4)
    assert same(sheet.crop((0, sheet.height - 256, 512, sheet.height)), pipe("a blue bird", 2, seed=4).grid())
    with pytest.raises(ValueError, match="not a word"):
        pipe.swap(RED, "re", ["blue"])


def test_interpolation_starts_and_ends_at_the_pipelines_pictures(pipe, tmp_path):
    prompts = [RED, "a blue bird with a white belly"]
    animation = pipe.interpolate(prompts, 1, frames=4)
    for frame, expected in zip(animation.frames[::4], pipe(prompts, 1, seed=1), strict=True):
        assert np.abs(np.asarray(frame, int) - np.asarray(expected)).mean() < 1.5
    animation.save(tmp_path / "moving.gif")
    with Image.open(tmp_path / "moving.gif") as saved:
        assert saved.n_frames == 8
    with pytest.raises(ValueError, match="frames_per_second"):
        animation.save(tmp_path / "still.gif", 0)
    first, middle, _ = pipe.interpolate(RED, [0, 1], frames=2).frames
    assert not same(first, middle)


def test_score_prefers_pictures_that_fit_the_prompt(judge):
    red, blue = judge(RED, seed=0).images, judge("a blue bird", seed=0).images
    scores = judge.score([*red, *blue], RED)
    assert np.mean(scores[:5]) > np.mean(scores[5:])
    assert judge.score(red[0], RED) == pytest.approx(scores[:1], abs=0.1)


def test_candidates_keep_the_better_pictures_and_say_which(judge):
    best = judge(RED, 3, seed=0, candidates=12)
    assert len(set(best.indices)) == 3 and all(map(same, best, judge(RED, seed=0, indices=best.indices)))
    assert np.mean(judge.score(best, RED)) > np.mean(judge.score(judge(RED, 12, seed=0), RED))
