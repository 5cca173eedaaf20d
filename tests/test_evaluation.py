import json
import math
from argparse import Namespace

import pytest
import torch
from conftest import TINY, write_discs
from crdcgan.training import ablation
from crdcgan.training.evaluation import colours, distances, judges
from crdcgan.training.evaluation.lpips import PerceptualDistance
from crdcgan.training.evaluation.report import Result
from crdcgan.training.precision import Precision
from PIL import Image
from test_weights import FORMAT_1
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from crdcgan.cli import main
from crdcgan.weights.folder import StoredModel
from crdcgan.weights.sources import locate


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    write_discs(folder / "train", 6, ("red", "blue"))
    write_discs(folder / "test", 4, ("yellow", "red"))
    return folder


def evaluate(data, tmp_path, *options):
    assert main(["evaluate", "--data", str(data), "--json", str(tmp_path / "report.json"), *map(str, options)]) == 0
    return {result["metric"]: result for result in json.loads((tmp_path / "report.json").read_text())["results"]}


@pytest.mark.parametrize("count", [5, 200])
def test_frechet_distance_of_a_shifted_set_is_the_squared_shift(count):
    real = torch.randn(count, 32, generator=torch.Generator().manual_seed(0))
    assert distances.frechet_distance(real, real + 0.5) == pytest.approx(32 * 0.25, abs=0.01)
    assert distances.kernel_distance(real, real + 2) > distances.kernel_distance(real, real) + 1


def test_inception_score_counts_the_classes_that_are_drawn():
    assert distances.inception_score(50 * torch.eye(4).repeat(500, 1)) == pytest.approx(4, abs=0.1)


def test_r_precision_is_perfect_for_the_right_captions_and_near_chance_for_others():
    sentences, rows = torch.randn(300, 16, generator=torch.Generator().manual_seed(0)), torch.arange(300)
    assert judges.r_precision(sentences, rows, sentences, rows // 3, 0) == 100
    assert judges.r_precision(sentences.roll(7, 0), rows, sentences, rows // 3, 0) < 4


def test_colour_on_the_background_does_not_count():
    subject = torch.zeros(1, 3, 32, 32)
    subject[:, 0, 10:22, 10:22] = 1
    background = subject.clone()
    background[:, 0] = 1 - subject[:, 0]
    assert colours.shows_on_subject(torch.cat([subject, background]), "red").tolist() == [True, False]
    assert not colours.shows_on_subject(subject, "yellow")


def test_lpips_grows_with_the_difference(pipe):
    lpips, (a, b) = (
        PerceptualDistance(Precision.choose(torch.device("cpu"))),
        pipe("a bird", 2, seed=0, size=64, output_type="pt"),
    )
    assert 0 == lpips(torch.stack([a, a])) < lpips(torch.stack([a, a.lerp(b, 0.3)])) < lpips(torch.stack([a, b])) < 1


def test_a_model_gets_every_measure_and_a_warning_for_few_samples(data, tmp_path, capsys):
    results = evaluate(data, tmp_path, "--model", FORMAT_1 / "model", "--quick", "--samples", 4)
    wanted = {"FID", "KID x 1000", "FD-DINOv2", "IS", "LPIPS across K", "LPIPS across seeds", "Category consistency %"}
    assert results.keys() >= wanted | {"R-precision %, independent", "R-precision %, own matcher"}
    assert all(math.isfinite(results[name][side]) for name in wanted for side in ("value", "real"))
    assert "too few" in capsys.readouterr().err


@pytest.mark.parametrize("of_model", [True, False])
def test_inception_only_gives_the_same_scores_and_no_others(data, tmp_path, of_model):
    subject = ["--model", FORMAT_1 / "model"] if of_model else ["--pictures", data / "train"]
    every, few = (evaluate(data, tmp_path, *subject, "--samples", 2, *own) for own in ([], ["--inception-only"]))
    assert few == {name: every[name] for name in ("FID", "KID x 1000", "IS")}


def test_the_test_photos_are_at_no_distance_from_themselves(data, tmp_path):
    results = evaluate(data, tmp_path, "--pictures", data / "test")
    assert results["FID"]["value"] < 0.01 < results["FID"]["real"]


def test_the_2015_network_is_read_from_a_file_of_tensors(data, tmp_path, capsys):
    with pytest.MonkeyPatch.context() as patch:  # its constructor insists on loading weights
        patch.setattr(torch, "load", lambda *_, **__: None)
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        network = FeatureExtractorInceptionV3("random", ["2048"], "none")
    for weight in network.parameters():
        if weight.ndim == 4:
            torch.nn.init.kaiming_normal_(weight)
    torch.save(network.state_dict(), path := tmp_path / "weights.pth")
    result = evaluate(data, tmp_path, "--pictures", data / "test", "--inception-2015", path)["FID-2015"]
    assert result["value"] < result["real"] / 100 and result["network"] == "inception-2015-12-05"
    torch.save(tmp_path, path)  # an object that only a full unpickler would build
    assert main(["evaluate", "--data", str(data), "--inception-2015", str(path)]) == 1
    assert "is not torch-fidelity's" in capsys.readouterr().err


def test_the_ablation_makes_a_table_and_a_sheet_with_a_row_per_run(data, tmp_path, monkeypatch):
    def measured(against, pipe, samples):  # the real one is tested above, and is slow
        return [Result("FID", pipe.config.generator.count, 0.5, "", "")]

    monkeypatch.setattr(ablation, "measure_model", measured)
    ablation.ablate(
        Namespace(
            data=data, out=tmp_path, steps=1, samples=4, variants=["attngan", "rd-cgan"], prompt="a red disc", set=TINY
        )
    )
    rows = [line.split(" | ")[:2] for line in (tmp_path / "table.md").read_text().splitlines()[2:]]
    assert rows == [
        ["| attngan", "1.00"],
        ["| rd-cgan", "5.00"],
        ["| rd-cgan, seed 1", "5.00"],
        ["| Real photos", "0.500"],
    ]
    one, five = (StoredModel(locate(tmp_path / name)).load().generators for name in ("start-k1", "start/model"))
    assert torch.equal(one.layout.weight, five.layout.weight)
    assert torch.equal(one.identity.weight, five.identity.weight[:1])
    with Image.open(tmp_path / "sheet.jpg") as sheet:
        assert sheet.size == (5 * 64, 3 * 90)


def test_an_editor_gets_its_own_measures(data, tmp_path, capsys):
    assert evaluate(data, tmp_path, "--model", "birds-edit")["Change in the corners, of 255"]["counts"] == "12 edits"
    assert main(["evaluate", "--data", str(data), "--model", "birds-edit", "--inception-only"]) == 1
    assert "is an editor" in capsys.readouterr().err


def test_votes_are_scored_by_equation_12(tmp_path, capsys):
    (tmp_path / "key.json").write_text(
        json.dumps({"study": "s", "models": {"0-0": "a", "0-1": "b", "1-0": "b", "1-1": "a"}})
    )
    ballots = {
        "ann": [[5, 1], [0, 1], [1, 0.5], [5, 0.5]],
        "bob": [[0, 0], [5, 1], [0, 0], [0, 0]],
        "odd": [[6, 1]] * 4,
    }
    for name, votes in ballots.items():
        (tmp_path / name).write_text(
            json.dumps({"study": "s", "votes": dict(zip(["0-0", "0-1", "1-0", "1-1"], votes, strict=True))})
        )
    assert main(["votes", *(str(tmp_path / name) for name in ("", "ann", "bob"))]) == 0
    assert capsys.readouterr().out.split() == ["0.375", "a", "0.275", "b"]
    assert main(["votes", str(tmp_path), str(tmp_path / "odd")]) == 1
