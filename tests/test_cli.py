import json
import resource
import shutil
import signal
import struct
import subprocess
import sys
import time
import zlib

import pytest
from crdcgan.training.data.readers import read_folder
from PIL import Image
from test_pipeline import RED, same
from test_weights import FORMAT_1

from crdcgan import extras
from crdcgan.cli import main


def imported_by(arguments):
    code = f"import sys, atexit, crdcgan.cli as c; atexit.register(lambda: print(*sys.modules)); c.main({arguments})"
    return set(subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split())


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["models"]])
def test_help_and_models_start_without_torch(arguments):
    assert "torch" not in imported_by(arguments)


def test_generating_imports_no_extra(tmp_path):
    modules = imported_by(["generate", RED, "-o", str(tmp_path)])
    assert len(list(tmp_path.iterdir())) == 5 and not modules & {"timm", "accelerate", "crdcgan.training"}


def test_a_prompt_file_streams_to_a_folder_that_the_trainer_reads(pipe, tmp_path):
    (tmp_path / "prompts.txt").write_bytes(b"\xef\xbb\xbfa red bird\r\n\r\n  a red bird\r\n=a blue bird, ../")
    command = [
        "generate",
        "--prompts",
        str(tmp_path / "prompts.txt"),
        "-k",
        "2",
        "--seed",
        "1",
        "-o",
        str(tmp_path / "out"),
    ]
    assert main(command) == main(command) == 0
    listing = read_folder(tmp_path / "out")
    assert len(listing.records) == 12 and not listing.problems
    rows = [json.loads(line) for line in (tmp_path / "out/metadata.jsonl").read_text().splitlines()]
    assert len({row["seed"] for row in rows}) == 3
    with Image.open(tmp_path / "out" / rows[3]["file_name"]) as saved:
        assert same(saved, pipe(rows[3]["text"], indices=[rows[3]["index"]], seed=rows[3]["seed"])[0])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["generate", ""], "no words"),
        (["generate", RED, "-k", "0"], "k must"),
        (["generate", RED, "--model", "bird"], 'Did you mean "birds"'),
        (["generate", RED, "--device", "cuda:99"], "cuda:99"),
        (["generate", RED, "--device", "meta"], "meta"),
        (["evaluate", "--data", ".", "--json", "."], "report"),
        (["train", "--data", ".", "--out", "run", "--set", "text.feature_dim=5"], "must be even"),
        (["generate", RED, "-o", "prompts.txt"], "prompts.txt"),
        (["generate", "--prompts", "missing.txt"], "missing.txt"),
        (["generate", "--prompts", "prompts.txt"], "line 3"),
        (["edit", "prompts.txt", RED], "as a photo"),
        (["edit", "photo.jpg", RED, "-o", "out.doc"], "out.doc"),
        (["train", "--data", "missing", "--out", "run"], "missing is not a folder"),
        (["train", "--data", ".", "--out", "run"], "no captioned photos"),
        (["train", "--data", ".", "--out", "run", "--preset", "atngan"], 'Did you mean "attngan"'),
        (["train", "--data", ".", "--out", "run", "--from", "birds", "--set", "generator.width=8"], "keeps the shape"),
        (["train", "--data", ".", "--out", "run", "--resume"], "no checkpoint.pt"),
    ],
)
def test_a_mistake_gives_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prompts.txt").write_text("a red bird\n\nzxqv\n")
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and len(list(tmp_path.iterdir())) == 1


def test_ctrl_c_leaves_only_whole_pictures(tmp_path):
    (tmp_path / "prompts.txt").write_text(f"{RED}\n" * 5000)
    out = tmp_path / "out"
    arguments = [sys.executable, "-m", "crdcgan", "generate", "--prompts", tmp_path / "prompts.txt", "-o", out]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and len(list(out.glob("*.png"))) < 70:  # amid the second lot of files
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == "interrupted\n" and process.returncode == 130
    listed = {json.loads(line)["file_name"] for line in (out / "metadata.jsonl").read_text().splitlines()}
    written = {path.name for path in out.iterdir()} - {"metadata.jsonl"}
    assert listed <= written
    for name in written:
        with Image.open(out / name) as picture:
            assert name.endswith(".png") and len(picture.tobytes()) == 3 * 256 * 256


def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    Image.new("L", (8, 8)).save(bomb := tmp_path / "bomb.png")
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + (data := bomb.read_bytes())[24:29]
    bomb.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    config = shutil.copytree(FORMAT_1 / "model", tmp_path / "wide") / "config.json"
    config.write_text(config.read_text().replace('"width": 2,', '"width": 2000000,'))
    (tmp_path / "endless.txt").write_text("red " * 3_000_000)
    cases = {
        "k must be": ["generate", RED, "-k", "100000000"],
        "limit is 10,000": ["generate", "red " * 5000],
        "size must be": ["generate", RED, "--size", "100000"],
        "generator.width must be": ["generate", RED, "--model", "wide"],
        "line 1: past the limit": ["generate", "--prompts", "endless.txt"],
        "exceeds limit": ["edit", "bomb.png", RED],
    }

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    code = f"from crdcgan.cli import main\nassert all(map(main, {list(cases.values())}))"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert all(cause in line for cause, line in zip(cases, run.stderr.splitlines(), strict=True))


def test_a_missing_extra_gives_the_install_command(monkeypatch, capsys):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert main(["demo"]) == 1
    assert 'pip install ".[demo]"' in capsys.readouterr().err
