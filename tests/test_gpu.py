"""What CUDA graphs need is checked on any machine; the graphs themselves, where there is a GPU."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from conftest import train
from crdcgan.training import launch
from crdcgan.training.gradients import Gradients
from crdcgan.training.state import read_checkpoint
from test_training import log
from torch.utils._python_dispatch import TorchDispatchMode

from crdcgan import CRDCGANPipeline, TAGANPipeline

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
EVERY_TERM = ("--preset", "birds", "--set=losses.inspection=1", "--set=losses.interpolated_sentences=0.5")


class Unrecordable(TorchDispatchMode):
    """Collects operations that read values back, make tensors from Python's values, or draw random numbers."""

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, tags = operation.overloadpacket.__name__, operation.tags
        if name.startswith(("index", "_index_put")):
            bad = isinstance(args[1], list) and any(own is not None and own.dtype == torch.bool for own in args[1])
        else:
            bad = torch.Tag.data_dependent_output in tags or torch.Tag.dynamic_output_shape in tags
        if bad or name == "lift_fresh" or name.startswith(("rand", "bernoulli")):
            self.found.add(name)
        return operation(*args, **(kwargs or {}))


def test_a_step_could_be_recorded_and_trains_the_inspector(discs, tmp_path, monkeypatch):
    runs = []
    monkeypatch.setattr(launch, "train", lambda state, objective, *_: runs.append((state, objective)))
    assert train(discs, tmp_path, *EVERY_TERM) == 0
    ((state, objective),) = runs
    gradients, batch = Gradients(state, objective), objective.batch(0).to(objective.precision.device)
    with torch.device("meta"), Unrecordable() as watch:  # a tensor made without naming its device will not mix
        names, values = gradients.backward(batch)
    assert (
        not watch.found and values.isfinite().all() and {"generator/inspection", "discriminator/inspection"} < {*names}
    )
    assert all(weight.grad.any() for weight in state.inspector.parameters() if weight.requires_grad)


@needs_cuda
def test_replayed_steps_train_as_plain_ones_do(discs, tmp_path):
    for graph in ("true", "false"):
        options = [f"--set=optimiser.{own}" for own in (f"cuda_graph={graph}", "precision=float32", "warmup_steps=300")]
        assert train(discs, tmp_path / graph, *EVERY_TERM, "--steps", 8, *options) == 0
    for replayed, plain in zip(log(tmp_path / "true"), log(tmp_path / "false"), strict=True):
        del replayed["images_per_second"], plain["images_per_second"]
        assert replayed == pytest.approx(plain, rel=0.02, abs=0.01)
    replayed, plain = (read_checkpoint(tmp_path / own / "checkpoint.pt")["optimisers"] for own in ("true", "false"))
    for ours, theirs in zip(replayed, plain, strict=True):
        sizes = [sum(float(state["exp_avg_sq"].sum()) for state in own["state"].values()) for own in (ours, theirs)]
        assert sizes[0] == pytest.approx(sizes[1], rel=0.1)


@needs_cuda
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_gpu_draws_the_cpus_pictures_from_any_thread(dtype):
    gpu = CRDCGANPipeline.from_pretrained("birds", device="cuda", dtype=dtype)
    cpu = CRDCGANPipeline.from_pretrained("birds", device="cpu", dtype="float32")
    requests = [(prompt, seed) for seed in range(6) for prompt in ("a red bird", "a small blue bird")]
    with ThreadPoolExecutor(3) as pool:
        drawn = list(pool.map(lambda own: gpu(own[0], seed=own[1], output_type="pt").images, requests))
    for (prompt, seed), images in zip(requests, drawn, strict=True):
        assert (images.cpu() - cpu(prompt, seed=seed, output_type="pt").images).abs().mean() < 1 / 255


@needs_cuda
def test_a_gpu_edits_as_the_cpu_does(pipe):
    photo = pipe("a red bird", 1, seed=0)[0]
    gpu, cpu = (
        TAGANPipeline.from_pretrained("birds-edit", device=device)(
            photo, "a blue bird", seed=0, output_type="pt"
        ).images
        for device in ("cuda", "cpu")
    )
    assert (gpu - cpu).abs().mean() < 1 / 255
