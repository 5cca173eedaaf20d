import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from crdcgan.training.evaluation.colours import COLOURS, shows_on_subject
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional as F

from crdcgan import CRDCGANPipeline
from crdcgan.models.config import GeneratorConfig, ModelConfig, TextConfig
from crdcgan.models.layers import subpixel_kernel
from crdcgan.models.model import build_generators
from crdcgan.models.text import TextEncoder
from crdcgan.seeds import picture_noise
from crdcgan.tokenizer import PromptWarning

RED = "a red bird"
LONG = "this small bird has a yellow belly and a black crown with white wing bars and a long thin pointed grey beak"


def difference(a, b):
    return np.abs(np.asarray(a, int) - np.asarray(b, int))


def same(a, b):
    """Equal but for the last bits, which some processors' maths libraries round by batch size."""
    return difference(a, b).mean() < 0.3


def test_five_pictures_by_default(pipe):
    out = pipe(RED, seed=0)
    assert [(image.mode, image.size) for image in out] == [("RGB", (256, 256))] * 5
    assert (out.seeds, out.indices, out.grid().size) == ([0], [0, 1, 2, 3, 4], (1280, 256))
    assert out._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("colour", COLOURS)
def test_a_short_prompt_colours_the_bird(pipe, colour):
    pictures = pipe(f"a {colour} bird", k=100, seed=1, output_type="pt").images
    assert shows_on_subject(pictures, colour).float().mean() >= 0.9


@pytest.mark.parametrize("colour", ["red", "yellow", "blue", "white"])
def test_a_short_prompt_colours_the_flower(colour):
    pictures = CRDCGANPipeline.from_pretrained("flowers")(f"a {colour} flower", k=30, seed=1, output_type="pt").images
    assert shows_on_subject(pictures, colour).float().mean() >= 0.85


def test_accents_name_a_file_alike_however_they_were_typed(pipe, tmp_path):
    (path,) = pipe("a re\u0301d bird", 1, seed=0).save(tmp_path)
    assert path.name == "a-r\u00e9d-bird-0-0.png"


def test_pictures_differ_in_shape_and_not_only_in_tint(pipe):
    across_k = pipe(RED, seed=0, output_type="pt").images
    across_seeds = pipe([RED] * 5, indices=[2], seed=range(5), output_type="pt").images
    for pictures in (across_k, across_seeds):
        outlines = F.avg_pool2d(pictures.mean(1), 8).flatten(1)
        assert torch.corrcoef(outlines).triu(1).sum() / 10 < 0.6


@given(
    st.integers(0, 2**64 - 1), st.integers(0, 11), st.integers(1, 3), st.lists(st.sampled_from([RED, LONG]), max_size=2)
)
def test_a_picture_depends_only_on_prompt_seed_and_index(pipe, seed, index, extra, others):
    alone, k = pipe(RED, indices=[index], seed=seed, size=64)[0], index + extra
    assert same(alone, pipe([*others, RED], k, seed=seed, size=64)[len(others) * k + index])


def test_full_size_pictures_do_not_depend_on_k_threads_or_global_state(pipe):
    expected = pipe(RED, 9, seed=3)
    with ThreadPoolExecutor(4) as pool:
        for out in pool.map(lambda k: pipe([LONG, RED], k, seed=3)[k:], range(1, 8)):
            assert all(map(same, out, expected))
    threads, state = torch.get_num_threads(), torch.manual_seed(99).get_state()
    try:
        torch.set_num_threads(1)
        assert all(map(same, CRDCGANPipeline.from_pretrained(device="cpu")(RED, 3, seed=3), expected))
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(torch.get_rng_state(), state)


def test_fresh_seeds_are_reported(pipe):
    out = pipe([RED, RED], 1)
    assert not same(*out)
    assert all(map(same, pipe([RED, RED], 1, seed=out.seeds), out))


def test_subpixel_kernel_equals_upsampling_then_convolving():
    x, weight = torch.randn(2, 3, 5, 4), torch.randn(6, 3, 3, 3)
    expected = F.conv2d(F.interpolate(x, scale_factor=2), weight, padding=1)
    torch.testing.assert_close(
        F.conv_transpose2d(x, subpixel_kernel(weight), stride=2, padding=1), expected, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(("dtype", "mean_error"), [(torch.float32, 1e-5), (torch.bfloat16, 2 / 255)])
@pytest.mark.parametrize("architecture", ["bundled", "attngan", "stackgan++"])
def test_the_fast_form_agrees_with_the_plain_one(pipe, architecture, dtype, mean_error):
    model = pipe.model
    if architecture != "bundled":
        config = replace(model.config, generator=GeneratorConfig(architecture, count=2, width=8))
        model = replace(model, config=config, generators=build_generators(config).eval())
    fast = CRDCGANPipeline(model, "cpu", dtype)(LONG, 3, seed=5, output_type="pt").images
    text = model.text_encoder(torch.tensor([model.tokenizer.read(LONG, 48).ids]))
    for index, picture in enumerate(fast):
        noise, heads = picture_noise(5, index, model.generators.noise_size)
        member = torch.tensor([index % model.config.generator.count])
        plain = (
            model.generators(model.generators.poses(torch.from_numpy(noise)[None]), member, text, [256]).pictures[0][0]
            / 2
            + 0.5
        )
        plain = plain.flip(2) if heads and model.config.generator.mirror else plain
        assert (plain.clamp(0, 1) - picture).abs().mean() < mean_error


def test_attngan_has_its_published_parameter_counts():
    for width, blocks, expected in ((32, 2, 7_084_592), (48, 3, 13_811_456)):
        shape = GeneratorConfig("attngan", count=1, width=width, noise_dim=100, residual_blocks=blocks)
        assert sum(weight.numel() for weight in build_generators(ModelConfig(generator=shape)).parameters()) == expected


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_padding_does_not_change_text_features(cell):
    encoder = TextEncoder(TextConfig(9, 8, 8, cell)).eval()
    alone, padded = encoder(torch.tensor([[3, 4]])), encoder(torch.tensor([[3, 4, 0, 0], [5, 6, 7, 8]]))
    torch.testing.assert_close(padded.sentence[:1], alone.sentence)
    torch.testing.assert_close(padded.words[:1, :2], alone.words)


def test_sizes_and_output_types_show_the_same_picture(pipe):
    image, array, tensor = (pipe(RED, 2, seed=0, output_type=kind) for kind in ("pil", "np", "pt"))
    assert array.images.shape == (2, 256, 256, 3) and tensor.images.shape == (2, 3, 256, 256)
    assert difference(image.grid(), array.grid()).max() <= 1 and same(array.grid(), tensor.grid())
    for size in (64, 128):
        assert difference(pipe(RED, 1, seed=0, size=size)[0], image[0].reduce(256 // size)).mean() < 16


def test_truncation_trades_away_variety(pipe):
    full, narrow = (pipe(RED, 10, seed=0, truncation=t, output_type="np").images.std(0).mean() for t in (1, 0.3))
    assert narrow < 0.8 * full


def test_to_behaves_as_in_diffusers():
    pipe = CRDCGANPipeline.from_pretrained(device="cpu", dtype="bfloat16")
    assert pipe.to(torch.float32) is pipe and pipe.to("cpu").dtype == torch.float32 and pipe.device.type == "cpu"
    with pytest.raises(ValueError, match="abacus"):
        pipe.to("abacus")


@pytest.mark.parametrize("variant", ["A RED Bird.", "\ufeffa  red\u00a0bird\n", " a red, bird! ", "a réd \uff42ird"])
def test_case_spacing_and_punctuation_do_not_matter(pipe, variant):
    with warnings.catch_warnings(action="error"):
        assert pipe(variant, 1, seed=0)[0].tobytes() == pipe(RED, 1, seed=0)[0].tobytes()


@pytest.mark.parametrize(
    ("prompt", "shown"),
    [
        ("a red zxqv bird", "zxqv"),
        ("a red bird 🦜", "🦜"),
        ("a птица bird", "птица"),
        ("a bellyish bird", "bellyish"),
        ("red " * 48 + "wing", "wing"),
    ],
)
def test_words_that_are_not_understood_are_shown(pipe, prompt, shown):
    with pytest.warns(PromptWarning, match=shown) as caught:
        pipe(prompt, 1, size=64)
    assert caught[0].filename == __file__


@given(st.text())
def test_any_text_is_read_within_the_limit(pipe, text):
    reading = pipe.model.tokenizer.read(text + " red", 4)
    assert 1 <= len(reading.ids) == sum(pieces for _, pieces in reading.words) <= 4 and min(reading.ids) >= 2


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"prompt": " . "}, ValueError, "no words"),
        ({"prompt": "zxqv 🦜"}, ValueError, "zxqv"),
        ({"prompt": "red " * 5000}, ValueError, "limit"),
        ({"prompt": []}, ValueError, "empty"),
        ({"prompt": None}, TypeError, "prompt"),
        ({"prompt": [RED, [RED]]}, TypeError, "string"),
        ({"k": 0}, ValueError, "k must"),
        ({"k": 10**9}, ValueError, "k must"),
        ({"k": 2.5}, TypeError, "k must"),
        ({"prompt": [RED] * 100, "k": 10_000}, ValueError, "at most"),
        ({"k": 2, "indices": [1]}, ValueError, "not both"),
        ({"indices": 3}, TypeError, "list"),
        ({"seed": -1}, ValueError, "seed"),
        ({"seed": [1, 2]}, ValueError, "2 seeds for 1"),
        ({"size": 512}, ValueError, "64, 128, 256"),
        ({"truncation": float("nan")}, ValueError, "truncation"),
        ({"output_type": "latent"}, ValueError, "output_type"),
        ({"candidates": 9}, ValueError, "with_discriminator"),
    ],
)
def test_bad_arguments_name_their_cause(pipe, arguments, error, cause):
    with pytest.raises(error, match=cause):
        pipe(**{"prompt": RED} | arguments)


@pytest.mark.filterwarnings("ignore::crdcgan.tokenizer.PromptWarning")
def test_saving_stays_in_the_folder_replaces_nothing_and_records_the_recipe(pipe, tmp_path):
    out = pipe("../../a red bird <script> " + "𝔞" * 200, indices=[3], seed=7)  # noqa: RUF001
    paths = out.save(tmp_path / "out") + out.save(tmp_path / "out")
    assert sorted(paths) == sorted((tmp_path / "out").iterdir()) and len(set(paths)) == 2
    out[0].save(tmp_path / "direct.png")
    for path in (paths[0], tmp_path / "direct.png"):
        with Image.open(path) as saved:
            recipe = saved.text
            again = pipe(recipe["prompt"], seed=int(recipe["seed"]), indices=[int(recipe["index"])])
            assert recipe["model"] == "birds" and same(saved, again[0])
