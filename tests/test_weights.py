import json
import os
import pickle
import shutil
import sys

import pytest
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

from crdcgan import CRDCGANPipeline, TAGANPipeline
from crdcgan.cli import main
from crdcgan.models.config import GeneratorConfig, ModelConfig, TextConfig, TrainingRun
from crdcgan.models.model import Model, build_generators
from crdcgan.models.text import TextEncoder
from crdcgan.seeds import picture_noise
from crdcgan.tokenizer import Tokenizer
from crdcgan.weights.folder import sha256
from crdcgan.weights.manifest import PACKAGE, named_models

sys.path.append(str(ROOT / "benchmarks"))
from plain_attngan import PlainGenerator, PlainTextEncoder

BIRDS, FORMAT_1 = PACKAGE / "pretrained" / "birds", ROOT / "tests" / "format_1"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1 / "model", tmp_path / "model")


@pytest.mark.parametrize("name", named_models())
def test_every_manifest_entry_loads_and_is_as_listed(name):
    entry = named_models()[name]
    kind = TAGANPipeline if entry["task"] == "editing" else CRDCGANPipeline
    shape = kind.from_pretrained(name, with_discriminator=True).config.generator
    assert (shape.size, shape.count) == (entry["resolution"], entry["k"])
    files = contents(PACKAGE / entry["bundled"])
    assert {name: {"size": len(data), "sha256": sha256(data)} for name, data in files.items()} == entry["files"]


def test_the_bundle_stays_small():
    sizes = [path.stat().st_size for path in (PACKAGE / "pretrained").glob("*/*")]
    assert sum(sizes) < 45e6 and max(sizes) < 16e6


def test_saving_writes_the_stored_tensors_and_carries_the_discriminator(pipe, tmp_path):
    pipe.save_pretrained(tmp_path)
    assert pipe.model.critic is None and contents(tmp_path) == contents(BIRDS)


@given(
    st.builds(
        GeneratorConfig,
        architecture=st.sampled_from(["compact", "attngan", "stackgan++"]),
        count=st.integers(1, 3),
        size=st.sampled_from([64, 128]),
        width=st.integers(2, 3),
        noise_dim=st.integers(2, 9),
        mirror=st.booleans(),
        poses=st.integers(0, 3),
    ),
    st.sampled_from(["lstm", "gru"]),
    st.text(),
)
def test_any_model_loads_as_it_was_saved(tmp_path_factory, shape, cell, note):
    config = ModelConfig(TextConfig(3, 4, 4, cell), shape, storage="float32", runs=(TrainingRun(data=note),))
    tokenizer = Tokenizer.from_vocabulary(["[PAD]", "[UNK]", "red"])
    saved = CRDCGANPipeline(
        Model(config, tokenizer, TextEncoder(config.text), build_generators(config)), "cpu", "float32"
    )
    saved.save_pretrained(folder := tmp_path_factory.mktemp("model"))
    loaded = CRDCGANPipeline.from_pretrained(folder, device="cpu", dtype="float32")
    assert loaded.config == config and loaded("red", 1, seed=0)[0].tobytes() == saved("red", 1, seed=0)[0].tobytes()


def test_a_failed_save_leaves_the_old_folder_whole(pipe, folder, monkeypatch):
    before, synced = contents(folder), []

    def full_on_the_third(_):
        synced.append(1)
        if len(synced) == 3:
            raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_on_the_third)
    with pytest.raises(OSError, match="No space"):
        pipe.save_pretrained(folder)
    assert contents(folder) == before


def test_saving_spares_files_that_are_not_the_models(pipe, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(ValueError, match=r"README\.md"):
        pipe.save_pretrained(tmp_path)
    assert contents(tmp_path) == {"README.md": b"mine"}


@pytest.mark.parametrize(
    "name", ["tokenizer.json", "text_encoder.safetensors", "generators.safetensors", "discriminator.safetensors"]
)
@pytest.mark.parametrize("damage", ["missing", "cut", "foreign", "link"])
def test_a_damaged_file_is_refused_by_name(folder, name, damage):
    data = (folder / name).read_bytes()
    (folder / name).unlink()
    if damage == "link":
        (folder / name).symlink_to(FORMAT_1 / "model" / name)
    elif damage != "missing":
        (folder / name).write_bytes(data[:-9] if damage == "cut" else (BIRDS / name).read_bytes())
    with pytest.raises(ValueError, match=name):
        CRDCGANPipeline.from_pretrained(folder, with_discriminator=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "Upgrade crdcgan"),
        ({"library": "diffusers"}, "not describe a crdcgan model"),
        ({"generator": {"width": 10**6}}, "generator.width must be between"),
        ({"generator": {"architecture": "stackgan++", "width": 128, "count": 32, "condition_dim": 512}}, "limit"),
        ({"generator": {"width": 4}}, "generators.safetensors .* does not fit"),
    ],
)
def test_a_wrong_config_is_refused(folder, change, cause):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    with pytest.raises(ValueError, match=cause):
        CRDCGANPipeline.from_pretrained(folder)


def test_names_and_folders(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match='Did you mean "birds"'):
        CRDCGANPipeline.from_pretrained("brids")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "birds").mkdir()  # as the README's first command leaves it
    assert CRDCGANPipeline.from_pretrained("birds").name == "birds"
    with pytest.raises(ValueError, match=r"no config\.json"):
        CRDCGANPipeline.from_pretrained("./birds")


def test_a_model_of_format_1_still_draws_what_it_drew():
    pipe = CRDCGANPipeline.from_pretrained(FORMAT_1 / "model", dtype="float32", device="cpu", with_discriminator=True)
    drawn = pipe("a red disc", 4, seed=0, output_type="pt").images[:, :, ::16, ::16]
    torch.testing.assert_close(
        drawn, torch.tensor(json.loads((FORMAT_1 / "pixels.json").read_text())), atol=1e-3, rtol=0
    )


@pytest.fixture
def attngan_files(tmp_path):
    torch.manual_seed(0)
    generator, encoder, words = PlainGenerator(8, 3), PlainTextEncoder(4).eval(), ["<end>", "a", "red", "bird"]
    generator(torch.randn(4, 200), *encoder(torch.randint(4, (4, 3))))  # gives the norms statistics to fold
    old = {key: value for key, value in generator.eval().state_dict().items() if "num_batches" not in key}
    torch.save(old, tmp_path / "g.pth", _use_new_zipfile_serialization=False)
    torch.save(encoder.state_dict(), tmp_path / "t.pth", _use_new_zipfile_serialization=False)
    (tmp_path / "c.pickle").write_bytes(pickle.dumps([[[1]], [[2]], dict(enumerate(words)), {}], protocol=2))
    names = {"--generator": "g.pth", "--text-encoder": "t.pth", "--captions": "c.pickle", "--output": "converted"}
    return generator, encoder, ["convert", *(f"{option}={tmp_path / name}" for option, name in names.items())]


def test_converted_attngan_draws_what_the_original_layout_draws(attngan_files, tmp_path):
    generator, encoder, command = attngan_files
    assert main(command) == 0
    pipe = CRDCGANPipeline.from_pretrained(tmp_path / "converted", device="cpu", dtype="float32")
    expected = generator(torch.from_numpy(picture_noise(0, 0, 200)[0])[None], *encoder(torch.tensor([[1, 2, 3]])))
    for plain in expected:
        drawn = pipe("a red bird", seed=0, size=plain.shape[-1], output_type="pt").images
        torch.testing.assert_close(drawn, plain / 2 + 0.5, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["g.pth", "c.pickle"])
def test_converting_runs_no_code(attngan_files, tmp_path, capsys, name):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / name).write_bytes(pickle.dumps(MakesAFolder(), protocol=2))
    assert main(attngan_files[2]) == 1
    assert name in capsys.readouterr().err and not (tmp_path / "ran").exists()
