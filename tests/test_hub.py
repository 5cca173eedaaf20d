import os
import subprocess
import sys
from threading import Thread

import pytest
from conftest import ROOT
from hub_server import TOKEN, Hub
from huggingface_hub import constants
from test_weights import BIRDS, FORMAT_1, contents

from crdcgan import CRDCGANPipeline
from crdcgan.cli import main
from crdcgan.weights import sources
from crdcgan.weights.folder import sha256

TINY = contents(FORMAT_1 / "model")
load = CRDCGANPipeline.from_pretrained


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


def test_only_needed_files_are_fetched_and_the_cache_then_serves(hub, tmp_path):
    hub.commit("me/tiny", TINY)
    pipe = load("me/tiny", cache_dir=tmp_path / "own")
    assert sorted(hub.downloads) == sorted(set(TINY) - {"discriminator.safetensors"})
    hub.heads.clear()
    offline = load("me/tiny", cache_dir=tmp_path / "own", local_files_only=True)
    assert offline("a red disc", seed=0)[0].tobytes() == pipe("a red disc", seed=0)[0].tobytes()
    assert load(next((tmp_path / "own").glob("models--*/snapshots/*"))).config == pipe.config
    with pytest.raises(ValueError, match=r"discriminator\.safetensors is not cached"):
        load("me/tiny", cache_dir=tmp_path / "own", local_files_only=True, with_discriminator=True)


def test_all_files_come_from_one_revision(hub, tmp_path):
    first = hub.commit("me/tiny", TINY)
    pipe = load("me/tiny")
    hub.commit("me/tiny", contents(BIRDS))
    pipe.save_pretrained(tmp_path / "copy")  # fetches the discriminator only now
    assert (tmp_path / "copy/discriminator.safetensors").read_bytes() == TINY["discriminator.safetensors"]
    assert load("me/tiny", revision=first).config == pipe.config != load("me/tiny").config
    hub.downloads.clear()
    load("me/tiny", revision=first, force_download=True)
    assert "generators.safetensors" in hub.downloads


def test_pushing_is_private_by_default_and_loads_back(hub, pipe):
    assert pipe.push_to_hub("me/birds").startswith(f"{hub.url}/me/birds/commit/")
    assert hub.commits[hub.heads["me/birds"]] == contents(BIRDS)
    with pytest.raises(ValueError, match="needs a token"):
        load("me/birds", token=False)
    assert load("me/birds", token=TOKEN).config == pipe.config
    assert main(["push", str(FORMAT_1 / "model"), "me/tiny", "--public"]) == 0
    assert load("me/tiny", token=False, with_discriminator=True).model.card.encode() == TINY["README.md"]


def test_a_refused_push_is_one_line(hub, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    monkeypatch.setattr("hub_server.Handler.do_GET", lambda self: self.reply(status=401))
    assert main(["push", str(FORMAT_1 / "model"), "me/tiny"]) == 1
    assert capsys.readouterr().err.count("\n") == 1 and not hub.heads


def test_a_manifest_entry_on_the_hub_is_pinned_and_checked(hub, monkeypatch):
    files = {name: {"sha256": sha256(data)} for name, data in TINY.items()}
    entry = {"repository": "me/tiny", "revision": hub.commit("me/tiny", TINY), "files": files}
    monkeypatch.setattr(sources, "named_models", lambda: {"tiny": entry})
    later = hub.commit("me/tiny", contents(BIRDS))
    assert load("tiny").config.generator.size == 64
    entry["revision"] = later
    with pytest.raises(ValueError, match=r"config\.json of tiny does not match the hash in the manifest"):
        load("tiny")


def test_wrong_repositories_are_named(hub):
    hub.commit("me/bert", {"config.json": b'{"model_type": "bert"}'})
    hub.commit("me/empty", {})
    for name, options, cause in (
        ("me/bert", {}, "not describe a crdcgan model"),
        ("me/empty", {}, "no config.json"),
        ("me/typo", {}, "neither a folder nor a Hub repository"),
        ("me/bert", {"revision": "v9"}, 'no revision "v9"'),
    ):
        with pytest.raises(ValueError, match=cause):
            load(name, **options)


def test_the_publishing_example(hub, tmp_path):
    environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "HF_HUB_DISABLE_XET": "1"}
    subprocess.run(
        [sys.executable, ROOT / "examples/publish.py", FORMAT_1 / "model", "me/tiny"], env=environment, check=True
    )
    assert hub.private == {"me/tiny"} and "generators.safetensors" in hub.downloads
