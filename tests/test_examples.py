import doctest
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from conftest import QUICK, ROOT, sets, write_discs
from PIL import Image
from test_pipeline import LONG, RED, difference

from crdcgan import CRDCGANPipeline, editing, pipeline
from crdcgan.cli import main
from crdcgan.models.config import GeneratorConfig
from crdcgan.models.model import build_generators
from crdcgan.seeds import picture_noise


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def example(monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")

    return run


def test_generating_and_editing(example, tmp_path):
    example("generate.py")
    example("edit.py")
    assert len(list(tmp_path.rglob("*.png"))) == 10 + 2 + 3 + 1 and (tmp_path / "colours.gif").exists()


def test_fine_tuning(example, tmp_path):
    sheet = write_discs(tmp_path / "photos", 4, ("pink", "purple")) / "metadata.jsonl"
    sheet.write_text(sheet.read_text().replace("disc", "flower"))
    example("fine_tune.py", sheet.parent, "--steps", 2, *sets(QUICK))
    assert Image.open("flowers.jpg").size == (5 * 256, 4 * 256)


def test_the_notebook_shows_a_picture_for_each_cell():
    names = {}
    for cell in json.loads((ROOT / "examples/tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            *body, last = cell["source"]
            exec("".join(body), names)
            assert eval(last, names)._repr_png_().startswith(b"\x89PNG")


def test_the_readme_and_the_docstrings(pipe, tmp_path):
    pipe(RED, 1, seed=0)[0].save("photo.jpg")
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)), {})
    assert (tmp_path / "bird.png").exists() and (tmp_path / "blue.png").exists()
    for module in (pipeline, editing):
        assert doctest.testmod(module) == (0, 2)


def export(*options):
    assert main(["export", *options]) == 0


def agrees_with_onnx(pipe, graph):
    session, prompts = onnxruntime.InferenceSession(graph), [LONG, "bird", RED]
    ids = [pipe.model.tokenizer.read(prompt, 48).ids for prompt in prompts]
    noise, mirror = picture_noise(4, 6, pipe.model.generators.noise_size)
    expected = pipe(prompts, indices=[6], seed=4, output_type="np").images
    for rows in ([0, 1, 2], [1]):
        tokens = np.array([ids[row] + [0] * (len(ids[rows[0]]) - len(ids[row])) for row in rows])
        given = {"noise": noise, "index": 6, "mirror": mirror}
        (drawn,) = session.run(
            None, {"tokens": tokens} | {name: np.array([x] * len(rows)) for name, x in given.items()}
        )
        np.testing.assert_allclose(drawn, expected[rows], atol=1e-3)


def test_onnx_agrees_with_the_pipeline_and_needs_no_torch():
    export("-o", "birds-onnx")
    pipe = CRDCGANPipeline.from_pretrained(device="cpu", dtype="float32")
    agrees_with_onnx(pipe, "birds-onnx/model.onnx")
    code = "import sys; sys.modules['torch'] = None\n" + (ROOT / "examples/onnx_without_torch.py").read_text()
    subprocess.run([sys.executable, "-c", code], check=True)
    assert difference(Image.open("onnx.png"), pipe(RED, 5, seed=0).grid()).max() <= 1


def test_onnx_of_independent_generators(pipe):
    config = replace(pipe.config, generator=GeneratorConfig("attngan", count=4, size=128, width=4, residual_blocks=0))
    model = replace(pipe.model, config=config, generators=build_generators(config).eval())
    CRDCGANPipeline(model).save_pretrained("attngan")
    export("--model", "attngan", "-o", ".")
    agrees_with_onnx(CRDCGANPipeline.from_pretrained("attngan", device="cpu", dtype="float32"), "model.onnx")


def test_the_wheel_holds_one_package_that_works_outside_the_checkout(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__")
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", source],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        wheel.extractall("site")
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    places = {"crdcgan": "crdcgan", "training": "crdcgan/training"}
    assert names == {
        f"{to}/{path.relative_to(source / own)}" for own, to in places.items() for path in (source / own).rglob("*.*")
    }
    code = "import crdcgan.cli; print(crdcgan.__file__); crdcgan.cli.main(['generate', 'a red bird', '-o', 'birds'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HF_HUB_OFFLINE": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).startswith(
        str(tmp_path / "site")
    )
    assert len(list(tmp_path.glob("birds/*.png"))) == 5
