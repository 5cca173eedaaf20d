import numpy as np
import pytest
import torch
from crdcgan.training.evaluation.colours import shows_on_subject
from crdcgan.training.evaluation.edits import corners
from PIL import Image
from test_pipeline import difference

from crdcgan import CRDCGANPipeline, TAGANPipeline
from crdcgan.cli import main

BLUE = "this bird is blue"


@pytest.fixture(scope="module")
def birds(pipe):
    return pipe("a brown bird", 10, seed=0).images


@pytest.mark.parametrize("colour", ["red", "yellow", "blue"])
def test_the_bird_takes_the_colour_and_the_corners_stay(editor, birds, colour):
    before, after = (
        torch.cat(
            [editor(bird, f"this bird is {colour}", seed=0, strength=s, output_type="pt").images for bird in birds]
        )
        for s in (0, 1)
    )
    assert shows_on_subject(after, colour).sum() >= 8
    assert 255 * corners(after - before).abs().mean() < 5


@pytest.mark.parametrize("size", [(1, 1), (701, 333), (20, 900)])
def test_any_size_comes_back_and_strength_zero_is_the_photo(editor, birds, size):
    photo = birds[0].resize(size)
    assert editor(photo, BLUE)[0].size == size
    assert editor(photo, BLUE, strength=0)[0].tobytes() == photo.tobytes()


def test_fine_detail_survives_inside_the_edit(editor, birds):
    smooth = np.asarray(birds[0].resize((1024, 1024)), int).clip(12, 243)
    striped = smooth + np.where(np.arange(1024) % 2, 12, -12)[:, None]
    edited = np.asarray(editor(Image.fromarray(striped.astype(np.uint8)), BLUE, seed=0)[0], int)
    changed = difference(edited, striped).mean(2)[:, ::2] > 20
    assert (edited[:, 1::2] - edited[:, ::2]).mean(2)[changed].mean() > 12


def test_k_strength_and_seed(editor, birds):
    first, second = editor(birds[0], BLUE, 2, seed=1)
    assert first.tobytes() == editor(birds[0], BLUE, seed=1)[0].tobytes() != second.tobytes()
    half = editor(birds[0], BLUE, seed=1, strength=0.5)[0]
    assert difference(half, birds[0]).mean() == pytest.approx(difference(first, birds[0]).mean() / 2, rel=0.2)


def test_rotation_alpha_grey_and_cmyk(editor, birds, tmp_path):
    photo = birds[0].crop((0, 20, 256, 220))
    expected, exif = editor(photo, BLUE, seed=0)[0], Image.Exif()
    exif[0x0112] = 6
    photo.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    photo.convert("CMYK").save(tmp_path / "cmyk.tif")
    for name in ("turned.png", "cmyk.tif"):
        assert editor(tmp_path / name, BLUE, seed=0)[0].tobytes() == expected.tobytes()
    assert editor(photo.convert("L"), BLUE)[0].mode == "RGB"
    photo.putalpha(alpha := Image.linear_gradient("L").resize(photo.size))
    assert editor(photo, BLUE)[0].getchannel("A").tobytes() == alpha.tobytes()


def test_word_maps_lie_on_the_subject(editor, birds):
    words = editor.attention(birds[1], "this bird has a red head")
    assert words.words[-2:] == ["red", "head"] and words.maps[:, 4:12, 4:12].mean() > 3 * words.maps[:, 0].mean()


def test_the_command_replaces_only_what_it_is_told_to(birds, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    birds[0].save("photo-0.png")
    original = (tmp_path / "photo-0.png").read_bytes()
    assert main(["edit", "photo-0.png", BLUE]) == main(["edit", "photo-0.png", BLUE, "-o", "new/blue.JPG"]) == 0
    assert main(["edit", "photo-0.png", BLUE, "-k", "2", "-o", "photo.png"]) == 1
    assert "photo-0.png exists" in capsys.readouterr().err
    assert (tmp_path / "photo-0.png").read_bytes() == original
    assert (tmp_path / "photo-0-edited.png").exists() and (tmp_path / "new/blue.JPG").exists()
    assert main(["edit", "photo-0.png", BLUE, "-o", "photo-0.png"]) == 0
    assert (tmp_path / "photo-0.png").read_bytes() != original


def test_mistakes_are_named(editor):
    with pytest.raises(ValueError, match=r"no photo at nowhere\.jpg"):
        editor("nowhere.jpg", BLUE)
    with pytest.raises(ValueError, match="as a photo"):
        editor(__file__, BLUE)
    with pytest.raises(ValueError, match="load it with TAGANPipeline"):
        CRDCGANPipeline.from_pretrained("birds-edit")
    with pytest.raises(ValueError, match="load it with CRDCGANPipeline"):
        TAGANPipeline.from_pretrained("birds")
