"""The run folder: progress, logs, sample grids, checkpoints, and the last and best models."""

import copy
import json
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from crdcgan.training.objective import Objective
from crdcgan.training.preparation import set_poses
from crdcgan.training.sifting import best_poses
from crdcgan.training.state import CHECKPOINT, TrainingState
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from crdcgan.files import written_aside
from crdcgan.models.model import Model
from crdcgan.seeds import derive_seed
from crdcgan.weights.card import model_card
from crdcgan.weights.folder import save_model

LOG, SETTINGS = "log.jsonl", "settings.json"


class Reporter:
    def __init__(
        self, folder: Path, state: TrainingState, objective: Objective, steps: int | None, deadline: float
    ) -> None:
        self.folder, self.state, self.objective, self.steps, self.deadline = folder, state, objective, steps, deadline
        self.rules, progress, sizes = state.settings.report, state.progress, state.settings.batch
        self.images_per_step = sizes.captions * sizes.pictures * sizes.accumulation * progress.processes
        self.pending: list[dict[str, float]] = []
        self.saved_step = self.scored_step = -1
        (folder / "samples").mkdir(exist_ok=True)
        for leftover in folder.rglob(".*.partial"):
            leftover.unlink()
        with written_aside(folder / SETTINGS) as aside:
            aside.write_text(json.dumps(asdict(state.settings), indent=2) + "\n")
        # A killed run logged steps that its checkpoint never reached, the last of them perhaps in part.
        lines = (folder / LOG).read_text().splitlines(keepends=True) if (folder / LOG).exists() else []
        with written_aside(folder / LOG) as aside:
            aside.write_text("".join(x for x in lines if x.endswith("\n") and json.loads(x)["step"] <= progress.step))
        self.curves = SummaryWriter(str(folder / "tensorboard"), purge_step=progress.step + 1)
        self.bar = tqdm(total=steps, initial=progress.step, disable=None, bar_format="{desc}")

    def after_step(self, terms: dict[str, float], seconds: float) -> None:
        step = self.state.progress.step
        self.pending.append({**terms, "seconds_per_step": seconds})
        self.bar.set_description_str(self._status())
        if step % self.rules.log_every == 0:
            self._log_pending()
        scoring = self.rules.score_every > 0 and step % self.rules.score_every == 0
        if scoring or step % self.rules.save_every == 0:
            self._save(scoring)

    def finish(self, interrupted: bool) -> None:
        self._log_pending()
        step = self.state.progress.step
        scoring = self.rules.score_every > 0 and not interrupted and step > 0 and self.scored_step != step
        if scoring or self.saved_step != step:
            self._save(scoring)
        self.bar.close()
        self.curves.close()
        print(f"Stopped at step {step}. The model is in {self.folder / 'model'}; --resume goes on.", file=sys.stderr)

    def _status(self) -> str:
        step, pace = self.state.progress.step, fmean(entry["seconds_per_step"] for entry in self.pending)
        left = min(self.deadline - time.monotonic(), (self.steps - step) * pace if self.steps else float("inf"))
        ending = "Ctrl-C saves and stops" if left == float("inf") else f"{tqdm.format_interval(max(left, 0))} left"
        return (
            f"step {step}, {step * self.images_per_step:,} images, {self.images_per_step / pace:.1f} images/s, {ending}"
        )

    def _log_pending(self) -> None:
        if self.pending:
            if self.bar.disable:  # not a terminal
                print(self._status(), file=sys.stderr)
            means = {name: fmean(entry[name] for entry in self.pending) for name in self.pending[0]}
            pace = means.pop("seconds_per_step")
            self._log({**means, "images_per_second": self.images_per_step / pace})
            self.pending.clear()

    def _log(self, values: dict[str, float]) -> None:
        step = self.state.progress.step
        with (self.folder / LOG).open("a") as file:
            entry = {"step": step, "images": step * self.images_per_step, **{k: round(v, 4) for k, v in values.items()}}
            file.write(json.dumps(entry) + "\n")
        for name, value in values.items():
            self.curves.add_scalar(name, value, step)

    @torch.no_grad()
    def _averaged_model(self) -> Model:
        """The averaged weights, with batch norm statistics of their own: the live model's do not fit them."""
        state, generators = self.state, copy.deepcopy(self.state.average).train()
        for norm in generators.modules():
            if isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
                norm.reset_running_stats()
                norm.momentum = None
        torch.manual_seed(derive_seed(state.settings.seed, "calibration"))
        for number in range(self.rules.calibration_batches):
            self.objective.generate(generators, self.objective.batch(number))
        *earlier, run = state.model.config.runs
        step, minutes = state.progress.step, round(state.progress.seconds / 60, 1)
        run = replace(run, command=f"{run.command} --steps {step}", images=step * self.images_per_step, minutes=minutes)
        config = replace(state.model.config, runs=(*earlier, run))
        model = replace(state.model, config=config, generators=generators.eval())
        if state.settings.sifting.kept < 1:  # last, because the statistics must be those of all poses, as in training
            set_poses(model, best_poses(model, self.objective))
        return model

    def _save(self, scoring: bool) -> None:
        progress, model = self.state.progress, self._averaged_model()
        self.state.save(self.folder / CHECKPOINT)
        model.card = model_card(model.config)
        save_model(model, self.folder / "model")
        if self.rules.keep_models:
            save_model(model, self.folder / f"model-{progress.step}")
        self.saved_step = progress.step
        sheet = self.objective.sample_sheet(model)
        with written_aside(self.folder / "samples" / f"{progress.step:07d}.jpg") as aside:
            sheet.save(aside, "JPEG", quality=92)
        self.curves.add_image("samples", np.asarray(sheet.reduce(2)), progress.step, dataformats="HWC")
        if scoring:
            name, score = self.objective.score(model)
            self._log({f"score/{name}": score})
            self.scored_step = progress.step
            if score < progress.best_score:
                model.card = model_card(
                    model.config, f"{name.replace('_', ' ')}: {score:.2f} (for choosing checkpoints)."
                )
                save_model(model, self.folder / "best")
                progress.best_score = score
                self.state.save(self.folder / CHECKPOINT)
