import json
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from conftest import QUICK, ROOT, SAMPLES, SMALL, TINY, needs_samples, sets, train, write_discs
from crdcgan.training import drawing, launch
from crdcgan.training.configuration import read_preset, resolve
from crdcgan.training.losses.category import category_loss, mixed_features
from crdcgan.training.sifting import CommonParts
from crdcgan.training.state import read_checkpoint
from safetensors.torch import load_file
from test_weights import FORMAT_1, contents

from crdcgan import CRDCGANPipeline, TAGANPipeline
from crdcgan.models.backbones import Description
from crdcgan.weights.folder import StoredModel
from crdcgan.weights.sources import locate

ADVERSARIAL, DIVERSE = {"conditional", "kl"}, {"conditional", "kl", "matching", "diversity"}
TERMS = {
    "stackgan++": ADVERSARIAL,
    "msgan": ADVERSARIAL | {"diversity"},
    "attngan": ADVERSARIAL | {"matching"},
    "d-cgan-s": ADVERSARIAL | {"diversity"},
    "d-cgan-a": DIVERSE,
    "rd-cgan": DIVERSE | {"relativistic"},
    "cd-cgan": DIVERSE | {"category"},
    "crd-cgan": DIVERSE | {"relativistic", "category"},
}


def log(run):
    return [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]


def generator_terms(run):
    return {name.removeprefix("generator/") for name in log(run)[0] if name.startswith("generator/")}


def command(data, out, *options):
    return [str(word) for word in (ROOT / "training/train.py", "--data", data, "--out", out, *sets(TINY), *options)]


@pytest.fixture(scope="module")
def three_steps(discs, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    assert train(discs, run, "--steps", 3, "--set=report.save_every=2") == 0
    return run


@pytest.fixture
def run(three_steps, tmp_path):
    return shutil.copytree(three_steps, tmp_path / "run")


def test_a_run_folder_and_the_default_losses(run):
    assert generator_terms(run) >= {"conditional", "matching", "diversity", "relativistic", "category", "moments"}
    assert json.loads((run / "settings.json").read_text())["generator"]["size"] == 64
    assert [path.name for path in sorted((run / "samples").iterdir())] == ["0000002.jpg", "0000003.jpg"]
    card = (run / "model/README.md").read_text()
    assert any((run / "tensorboard").iterdir()) and "12 images" in card and card.count("--steps 3\n") == 1
    assert str(run.parents[1]) not in (run / "model/config.json").read_text()
    assert CRDCGANPipeline.from_pretrained(run / "model")("a red disc")[4].size == (64, 64)


def test_resuming_is_exact(discs, run, tmp_path):
    assert train(discs, run, "--steps", 5, "--resume", settings=[]) == 0
    unbroken = tmp_path / "unbroken"
    assert train(discs, unbroken, "--steps", 5) == 0
    resumed, expected = (read_checkpoint(folder / "checkpoint.pt") for folder in (run, unbroken))
    torch.testing.assert_close(resumed["networks"], expected["networks"], atol=0, rtol=0)
    torch.testing.assert_close(resumed["optimisers"], expected["optimisers"], atol=0, rtol=0)
    assert contents(run / "model")["generators.safetensors"] == contents(unbroken / "model")["generators.safetensors"]
    assert [entry["step"] for entry in log(run)] == [1, 2, 3, 4, 5]


def test_a_checkpoint_of_format_1_resumes(discs, tmp_path):
    shutil.copy(FORMAT_1 / "checkpoint.pt", tmp_path)
    assert train(discs, tmp_path, "--steps", 3, "--resume", settings=[]) == 0
    assert [entry["step"] for entry in log(tmp_path)] == [3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "already holds a run"),
        (["--resume", "--seed", 9], "seed is 0, not 9"),
        (["--resume", "--set=losses.diversity=2"], "losses.diversity is 1.0, not 2.0"),
        (["--resume", "--preset", "compact/rd-cgan"], "losses.category"),
        (["--resume", "--from", "birds"], "--from"),
        (["--resume", "--set=losses.diversty=2"], 'Did you mean "diversity"'),
    ],
)
def test_a_run_is_not_changed_under_its_feet(discs, run, capsys, options, cause):
    before = (run / "checkpoint.pt").read_bytes()
    assert train(discs, run, "--steps", 4, *options) == 1
    assert cause in capsys.readouterr().err and (run / "checkpoint.pt").read_bytes() == before


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ([1], "no crdcgan checkpoint"),
        ({"epoch": 3}, "no crdcgan checkpoint"),
        ({"format_version": 1}, "no crdcgan checkpoint"),
        ({"format_version": 99}, "Upgrade crdcgan"),
    ],
)
def test_a_foreign_checkpoint_is_refused(discs, tmp_path, capsys, contents, cause):
    torch.save(contents, tmp_path / "checkpoint.pt")
    assert train(discs, tmp_path, "--resume") == 1 and cause in capsys.readouterr().err


def test_resuming_on_other_data_is_refused(run, tmp_path, capsys):
    assert train(write_discs(tmp_path / "fewer", 11), run, "--resume") == 1
    assert "--data has other photos" in capsys.readouterr().err


def test_a_nan_stops_the_run_and_keeps_the_last_weights(discs, run, monkeypatch, capsys):
    before = contents(run / "model"), (run / "checkpoint.pt").read_bytes()
    monkeypatch.setattr(drawing, "diversity_loss", lambda apart, *_: apart.sum() * torch.nan)
    assert train(discs, run, "--resume", "--steps", 9) == 1
    assert "diversity loss is not finite at step 4" in capsys.readouterr().err
    assert (contents(run / "model"), (run / "checkpoint.pt").read_bytes()) == before


def test_a_full_disk_leaves_the_checkpoint_whole(discs, run, capsys):
    before, limits = (run / "checkpoint.pt").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        status = train(discs, run, "--resume", "--steps", 4)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and "checkpoint.pt" in capsys.readouterr().err
    assert (run / "checkpoint.pt").read_bytes() == before and not list(run.glob(".*.partial"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals_leave_a_run_that_resumes(discs, run, stop):
    with subprocess.Popen([sys.executable, *command(discs, run, "--resume", "--minutes", 2)]) as process:
        while process.poll() is None and (run / "log.jsonl").read_text().count("\n") < 6:  # step 6 is being saved
            time.sleep(0.005)
        process.send_signal(stop)
    step = read_checkpoint(run / "checkpoint.pt")["progress"]["step"]
    if stop != signal.SIGKILL:
        assert process.returncode == 0 and step == log(run)[-1]["step"] >= 6
    assert train(discs, run, "--resume", "--steps", step + 1) == 0
    assert [entry["step"] for entry in log(run)] == list(range(1, step + 2))


@pytest.mark.parametrize(
    "launcher",
    [
        "torch.distributed.run --nproc-per-node 2",
        "accelerate.commands.launch --multi_gpu --num_processes 2 --mixed_precision bf16",
    ],
)
def test_two_processes_share_weights_but_not_data(discs, tmp_path, launcher):
    options = command(discs, tmp_path / "run", "--steps", 2, "--set=batch.accumulation=2")[1:]
    subprocess.run(
        [sys.executable, "-m", *launcher.split(), ROOT / "tests/recording_trainer.py", tmp_path, *options],
        check=True,
        timeout=300,
    )
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first["weights"], second["weights"], atol=0, rtol=0)
    assert first["moved"] and len(first["photos"]) == 8 and not set(first["photos"][:6]) & set(second["photos"][:6])
    assert log(tmp_path / "run")[-1]["images"] == 2 * 2 * 2 * 4


def test_fine_tuning_keeps_old_words_and_learns_new_ones(run, tmp_path):
    data = write_discs(tmp_path / "new", colours=("green", "purple"))
    assert (
        train(
            data,
            tmp_path / "tuned",
            "--from",
            run / "model",
            "--steps",
            1,
            "--set=report.score_every=1",
            settings=QUICK,
        )
        == 0
    )
    old, new = (CRDCGANPipeline.from_pretrained(folder).model for folder in (run / "model", tmp_path / "tuned/best"))
    assert new.tokenizer.vocabulary[: len(old.tokenizer.vocabulary)] == old.tokenizer.vocabulary
    assert "purple" in new.tokenizer.vocabulary and new.config.discriminator.classes == ("green", "purple")
    assert (new.generators.layout.weight - old.generators.layout.weight).abs().max() < 0.01
    assert len(new.config.runs) == 2 and "score/quick_fid" in log(tmp_path / "tuned")[-1]


def test_kept_models_are_averaged_and_unrelated_ones_refused(discs, run, tmp_path, capsys):
    long, mean = tmp_path / "long", tmp_path / "mean"
    keeping = sets(["report.keep_models=true", "report.save_every=1", "optimiser.warmup_steps=0"])
    assert train(discs, long, "--from", run / "model", "--steps", 2, *keeping) == 0
    first, *others = run / "model", long / "model-1", long / "model-2"
    assert train(discs, mean, "--from", first, "--average", *others, "--steps", 0) == 0
    result, *parts = (
        torch.nn.utils.parameters_to_vector(StoredModel(locate(folder)).load(False).generators.parameters())
        for folder in (mean / "model", first, *others)
    )
    wanted = torch.stack(parts).mean(0)
    assert all((result - wanted).norm() < (result - part).norm() / 3 for part in parts)
    assert "--from run/model --average long/model-1 long/model-2" in (mean / "model/README.md").read_text()

    assert train(discs, tmp_path / "stranger", "--seed", 1, "--steps", 0) == 0
    for out, options, cause in (
        (tmp_path / "a", ["--from", first, "--average", tmp_path / "stranger/model"], "one line of training"),
        (tmp_path / "b", ["--from", first, "--average", "birds-edit"], "one line of training"),
        (tmp_path / "c", ["--average", *others], "Name one of them with --from"),
        (mean, ["--resume", "--from", first, "--average", *others], "not those of --average"),
    ):
        assert train(discs, out, *options, "--steps", 0) == 1
        assert cause in capsys.readouterr().err


def test_poses_are_the_training_photos_layouts_unless_there_are_too_few(discs, run, tmp_path):
    poses = CRDCGANPipeline.from_pretrained(run / "model").model.generators.poses
    layouts = read_checkpoint(run / "checkpoint.pt")["layouts"][1]
    assert len(poses.table) == 8 and torch.cdist(poses.table, layouts).amin(1).max() < 0.01
    noise = torch.randn(4000, 9, generator=torch.Generator().manual_seed(0))
    chosen = torch.cdist(poses(noise)[:, :4] - (1 - 0.95**2) ** 0.5 * noise[:, :4], 0.95 * poses.table).argmin(1)
    assert chosen.bincount().min() > 400 and torch.equal(poses(noise)[:, 4:], noise[:, 4:])
    assert train(discs, tmp_path / "more", "--from", run / "model", "--steps", 1, "--set=generator.poses=13") == 0
    assert CRDCGANPipeline.from_pretrained(tmp_path / "more/model").config.generator.poses == 0


def test_sifting_saves_some_poses_and_changes_nothing_else(discs, run, tmp_path, capsys):
    for name, kept in (("all", 1), ("half", 0.5)):
        assert train(discs, tmp_path / name, "--from", run / "model", "--steps", 1, f"--set=sifting.kept={kept}") == 0
    whole, half = (load_file(tmp_path / name / "model/generators.safetensors") for name in ("all", "half"))
    same = (half.pop("poses.table")[:, None] == whole.pop("poses.table")).all(2)
    assert same.shape == (4, 8) and same.any(0).sum() == 4
    assert all(torch.equal(whole[name], half[name]) for name in whole)

    sifted = tmp_path / "half/model"
    assert train(discs, tmp_path / "on", "--from", sifted, "--average", run / "model", "--steps", 0) == 0
    assert CRDCGANPipeline.from_pretrained(tmp_path / "on/model").config.generator.poses == 8
    assert train(discs, tmp_path / "bad", *sets(["sifting.kept=0.5", "losses.anchor=0"])) == 1
    assert "sifting.kept needs poses" in capsys.readouterr().err


def test_a_picture_that_lacks_a_part_of_every_photo_scores_lowest():
    torch.manual_seed(0)
    kinds = torch.eye(64)
    # Kinds 0 to 3 are in every photo; each of the others is one photo's background.
    photos = torch.stack([kinds[[0, 1, 2, 3, own]] for own in range(4, 24)])
    drawn = torch.stack([kinds[own] for own in ([3, 2, 1, 0, 60], [4, 1, 2, 3, 5], [0, 1, 2, 3, 4])])
    new_background, headless, copy = CommonParts(photos).presence(drawn).mean(1)
    assert new_background == pytest.approx(copy) and headless < copy


def test_a_teacher_adds_its_terms_and_a_wrong_one_is_refused_before_any_work(discs, tmp_path, capsys):
    assert train(discs, run := tmp_path / "run", "--steps", 1, "--preset", "birds") == 0
    assert generator_terms(run) >= {"taught_colour", "taught_attention", "taught_background", "taught_realism"}
    for setting, cause in (("editor=birds", "must be a compact editor"), ("parts=['petals']", '"petals"')):
        assert train(discs, tmp_path / "bad", "--preset", "birds", f"--set=teacher.{setting}") == 1
        assert cause in capsys.readouterr().err and not (tmp_path / "bad").exists()


def test_without_labels_the_category_loss_is_off_and_the_run_says_so(tmp_path, capsys):
    sheet = write_discs(tmp_path / "discs", 3) / "metadata.jsonl"
    sheet.write_text(sheet.read_text().replace('"label"', '"note"'))
    assert train(sheet.parent, tmp_path / "run", "--steps", 1) == 0
    assert "category loss is off" in capsys.readouterr().err and "category" not in generator_terms(tmp_path / "run")


def test_dry_run_reports_and_writes_no_run(discs, tmp_path, capsys):
    (tmp_path / "mine.toml").write_bytes(b'\xef\xbb\xbfbase = "MSGAN"\r\n[Losses]\r\nkl = 7\r\n')
    assert train(discs, tmp_path / "run", "--dry-run", "--preset", tmp_path / "mine.toml", settings=[]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["losses"]["kl"] == 7 and "12 photos" in err and not (tmp_path / "run").exists()


def test_fakes_of_a_wrong_class_cost_more(discs, tmp_path, monkeypatch):
    objectives = []
    monkeypatch.setattr(launch, "train", lambda state, objective, *_: objectives.append(objective))
    assert train(discs, tmp_path, "--set=matcher.steps=30") == 0
    critic, corpus, backbone = objectives[0].critic, objectives[0].corpus, objectives[0].backbone
    regions, pooled = backbone.describe(corpus.photos.pictures(range(12), torch.device("cpu")))
    features = critic.matcher(Description(regions.float(), pooled.float())).picture
    labels = corpus.labels(range(12))

    def cost(partners):
        return category_loss(critic.classifier(mixed_features(features, features[partners, None])), labels, False)

    groups = corpus.groups.tolist()
    same = [max(j for j in range(12) if j != i and groups[j] == own) for i, own in enumerate(groups)]
    assert cost([groups.index((own + 1) % 3) for own in groups]) > 3 * cost(same)


@pytest.mark.parametrize("preset", TERMS)
def test_the_papers_presets_train_with_their_own_losses(discs, tmp_path, preset):
    assert train(discs, tmp_path, "--preset", preset, "--steps", 1, settings=[*TINY, "generator.size=128"]) == 0
    assert generator_terms(tmp_path) == TERMS[preset]
    assert len(CRDCGANPipeline.from_pretrained(tmp_path / "model")("a red disc")) == (5 if "cgan" in preset else 1)
    for variant, expected in ((f"coco/{preset}", TERMS[preset]), (f"compact/{preset}", TERMS[preset] - {"kl"})):
        weights = resolve(read_preset(variant)).losses
        assert {name for name in TERMS["crd-cgan"] if getattr(weights, name)} == expected


def test_the_printed_readings_of_the_equations_are_settings(discs, tmp_path):
    printed = [
        "match_every_stage=true",
        "diversity_partner=farthest",
        "interpolated_sentences=0.5",
        "colour_consistency=50",
    ]
    options = [*TINY, "generator.size=128", "batch.pictures=2", *(f"losses.{setting}" for setting in printed)]
    assert train(discs, tmp_path, "--preset", "d-cgan-a", "--steps", 1, settings=options) == 0
    assert "colour_consistency" in generator_terms(tmp_path)


@needs_samples
def test_coco_trains_with_several_labels(tmp_path):
    assert train(SAMPLES / "coco", tmp_path, "--preset", "coco/crd-cgan", "--steps", 1) == 0
    assert generator_terms(tmp_path) == TERMS["crd-cgan"]


@pytest.mark.parametrize(
    ("preset", "terms"),
    [
        ("editor", {"conditional", "text_adaptive", "matching", "reconstruction", "restraint", "paint", "exercise"}),
        ("tagan", {"conditional", "text_adaptive", "reconstruction", "kl"}),
        ("sisgan", {"conditional", "kl"}),
    ],
)
def test_editors_train_and_resume_through_the_same_program(discs, tmp_path, preset, terms):
    assert train(discs, tmp_path, "--preset", preset, "--steps", 1, settings=[*QUICK, *SMALL]) == 0
    assert train(discs, tmp_path, "--resume", "--steps", 2, settings=[]) == 0
    assert generator_terms(tmp_path) == terms
    assert TAGANPipeline.from_pretrained(tmp_path / "model")(discs / "0.png", "a blue disc")[0].size == (96, 80)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_second_run_in_one_process_reserves_no_more_memory():
    code = """
from crdcgan.training.memory import keep_freed_memory
def reserved():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmData" in line)
keep_freed_memory()
held, before = bytes(100 << 20), reserved()
keep_freed_memory()
print(reserved() - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 10_000
