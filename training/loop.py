"""The one training loop: step, average, report, save, and stop cleanly."""

import math
import signal
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

import torch
from accelerate import Accelerator
from crdcgan.training.gradients import Gradients
from crdcgan.training.losses.moments import REFRESH_STEPS, MomentMatcher
from crdcgan.training.objective import Objective
from crdcgan.training.reporting import Reporter
from crdcgan.training.settings import OptimiserSettings
from crdcgan.training.state import TrainingState
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

LOWEST_RATE_SHARE = 0.1


class DivergedError(ArithmeticError):
    pass


def rate_share(rules: OptimiserSettings, step: int) -> float:
    warmup = min(1, (step + 1) / max(rules.warmup_steps, 1))
    return warmup * (max(0.5 ** (step / rules.halving_steps), LOWEST_RATE_SHARE) if rules.halving_steps else 1)


def _average_gradients(weights: list[nn.Parameter], accelerator: Accelerator) -> None:
    """By hand, because DistributedDataParallel cannot follow two backward passes through one forward pass."""
    gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
    flat = accelerator.reduce(torch.cat([gradient.flatten() for gradient in gradients]), "mean")
    for weight, gradient, mean in zip(weights, gradients, flat.split([g.numel() for g in gradients]), strict=True):
        weight.grad = gradient.copy_(mean.view(gradient.shape))


def train_step(state: TrainingState, gradients: Gradients, accelerator: Accelerator) -> dict[str, float]:
    """Updates both players from the same forward passes, and returns their unweighted loss terms."""
    sizes, rules, step = state.settings.batch, state.settings.optimiser, state.progress.step
    logged: defaultdict[str, float] = defaultdict(float)
    for part in range(sizes.accumulation):
        number = (step * sizes.accumulation + part) * accelerator.num_processes + accelerator.process_index
        for name, term in gradients.add(number, number + accelerator.num_processes).items():
            logged[name] += term / sizes.accumulation
    every_weight = [weight for weights in state.trained for weight in weights]
    if accelerator.num_processes > 1:
        _average_gradients(every_weight, accelerator)
    total = nn.utils.get_total_norm(weight.grad for weight in every_weight if weight.grad is not None).item()
    if broken := [name for name, value in {**logged, "gradient": total}.items() if not math.isfinite(value)]:
        raise DivergedError(
            f"The {broken[0]} loss is not finite at step {step + 1}. The last checkpoint and model are kept: "
            "start a new run --from that model with lower optimiser rates."
        )
    for optimiser, rate in zip(state.optimisers, (rules.generator_rate, rules.discriminator_rate), strict=True):
        optimiser.param_groups[0]["lr"] = rate * rate_share(rules, step)
        optimiser.step()
        optimiser.zero_grad(set_to_none=not gradients.replayed)  # a graph adds to the tensors that it recorded
    keep = min(rules.average, step / (step + 10))  # a short memory at first, so that early models omit the start
    get_ema_multi_avg_fn(keep)(list(state.average.parameters()), list(state.model.generators.parameters()), None)
    if (step + 1) % REFRESH_STEPS == 0:
        for matcher in state.moments:
            assert isinstance(matcher, MomentMatcher)
            matcher.refresh()
    state.progress.step += 1
    return logged


@contextmanager
def _stop_requests() -> Iterator[Event]:
    requested = Event()
    previous = {kind: signal.signal(kind, lambda *_: requested.set()) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requested
    finally:
        for kind, handler in previous.items():
            signal.signal(kind, handler)


def train(
    state: TrainingState,
    objective: Objective,
    accelerator: Accelerator,
    reporter: Reporter | None,
    steps: int | None,
    deadline: float,
) -> None:
    """Runs to step `steps` or until `time.monotonic()` passes `deadline`. Only the main process has a reporter."""
    gradients = Gradients(state, objective)
    with _stop_requests() as requested:
        while steps is None or state.progress.step < steps:
            stopping = torch.tensor(float(requested.is_set() or time.monotonic() > deadline), device=accelerator.device)
            if accelerator.reduce(stopping, "sum"):  # all processes must leave at the same step
                break
            started = time.monotonic()
            terms = train_step(state, gradients, accelerator)
            state.progress.seconds += (seconds := time.monotonic() - started)
            if reporter:
                reporter.after_step(terms, seconds)
        if reporter:
            reporter.finish(interrupted=requested.is_set())
    accelerator.wait_for_everyone()
