"""Checks a request, starts or reopens its run, and hands it to the loop."""

import json
import platform
import re
import shlex
import sys
import time
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from crdcgan.training.averaging import average_into
from crdcgan.training.configuration import DEFAULT_PRESET, differences, parse_overrides, read_preset, resolve
from crdcgan.training.data.batches import Corpus
from crdcgan.training.data.cache import PhotoCache
from crdcgan.training.data.readers import read_folder
from crdcgan.training.data.tree import split_named
from crdcgan.training.drawing import DrawingObjective
from crdcgan.training.editing import EditingObjective
from crdcgan.training.inspector import Lens
from crdcgan.training.loop import train
from crdcgan.training.memory import keep_freed_memory
from crdcgan.training.precision import Precision
from crdcgan.training.preparation import prepare
from crdcgan.training.reporting import LOG, SETTINGS, Reporter
from crdcgan.training.settings import Settings
from crdcgan.training.state import CHECKPOINT, Progress, TrainingState, read_checkpoint
from crdcgan.training.teacher import Teacher
from filelock import FileLock, Timeout

from crdcgan.hardware import best_device
from crdcgan.models.config import ModelConfig, TrainingRun
from crdcgan.models.critic import load_backbone
from crdcgan.schema import from_table
from crdcgan.weights.folder import StoredModel
from crdcgan.weights.sources import locate

PROBLEMS_SHOWN = 50
PREPARATION_TIMEOUT = timedelta(days=2)  # other processes wait while the first decodes photos and fits the matcher


def _shapes(config: ModelConfig | Settings) -> dict[str, Any]:
    """The settings that an existing model fixes. Words, classes and poses come from the data instead."""
    defaults = Settings()
    return {
        "text": asdict(replace(config.text, vocabulary_size=defaults.text.vocabulary_size)),
        "generator": {name: value for name, value in asdict(config.generator).items() if name != "poses"},
        "discriminator": asdict(replace(config.discriminator, classes=defaults.discriminator.classes)),
    }


def _new_settings(args: Namespace, overrides: dict[str, Any], origin: StoredModel | None) -> Settings:
    preset = read_preset(args.preset or DEFAULT_PRESET)
    if origin is None:
        return resolve(preset, overrides)
    shapes = _shapes(origin.config)
    if (wanted := resolve(preset).generator.architecture) != (actual := origin.config.generator.architecture):
        raise ValueError(f"{args.origin} has the {actual} architecture, and the preset is for {wanted}. Pass --preset.")
    settings = resolve(preset, shapes, overrides)
    if changed := differences(resolve(asdict(settings), shapes), settings):
        raise ValueError(f"Fine-tuning keeps the shape of {args.origin}, where {changed}.")
    return settings


def _resumed_settings(
    args: Namespace, overrides: dict[str, Any], checkpoint: dict[str, Any], processes: int
) -> Settings:
    saved, progress = from_table(Settings, checkpoint["settings"]), Progress(**checkpoint["progress"])
    base = [read_preset(args.preset), _shapes(saved) if progress.origin else {}] if args.preset else [asdict(saved)]
    changes = [differences(saved, resolve(*base, overrides))]
    if args.origin and args.origin != progress.origin:
        changes.append(f"--from is {progress.origin!r}, not {args.origin!r}")
    if args.average:
        changes.append("the weights are the checkpoint's, not those of --average")
    if processes != progress.processes:
        changes.append(f"the number of processes is {progress.processes}, not {processes}")
    if changed := "; ".join(filter(None, changes)):
        raise ValueError(f"Cannot resume {args.out}, where {changed}. To change that, start a run --from its model.")
    return saved


def _check_folder(args: Namespace) -> None:
    resumable = (args.out / CHECKPOINT).exists()
    if args.resume and not resumable:
        raise ValueError(f"{args.out} holds no {CHECKPOINT} to resume. Leave out --resume to start a run.")
    if not args.resume and resumable:
        raise ValueError(f"{args.out} already holds a run. Pass --resume to go on with it, or choose another --out.")
    clashes = [name for name in ("model", "best", "samples", LOG, SETTINGS) if (args.out / name).exists()]
    clashes += [path.name for path in args.out.glob("model-[0-9]*")]
    if clashes and not args.resume:
        raise ValueError(f"{args.out} already holds {clashes[0]}, which a run would replace. Choose another --out.")


def _read_corpus(folder: Path, settings: Settings, aloud: bool) -> Corpus:
    listing = read_folder(folder)
    photos = PhotoCache(listing, round(settings.generator.size * (1 + settings.data.crop_margin)))
    corpus = Corpus(photos, settings.data)
    captions = sum(len(record.captions) for record in corpus.records)
    lines = [
        f"{listing.layout}: {len(photos):,} photos ({len(corpus.held_out)} held out), "
        f"{captions:,} captions, {len(corpus.classes)} classes."
    ]
    if settings.losses.category and not corpus.classes:
        lines.append("The photos have no labels that tell them apart, so the category loss is off.")
    if photos.problems:
        lines += [
            f"Left out ({len(photos.problems)}):",
            *(f"  {problem}" for problem in photos.problems[:PROBLEMS_SHOWN]),
        ]
    if aloud:
        print("\n".join(lines), file=sys.stderr)
    if len(corpus.training) < 2:
        raise ValueError(f"Training needs at least 2 photos, and {folder} has {len(corpus.training)}.")
    return corpus


def _describe_run(args: Namespace, settings: Settings, corpus: Corpus, accelerator: Accelerator) -> TrainingRun:
    def short(path: str | Path) -> str:  # a card is published, so it does not show where files lay
        path = Path(path)
        return (
            "/".join(path.absolute().parts[-2:])
            if split_named(path.name) or re.fullmatch(r"best|model(-\d+)?", path.name)
            else path.name
        )

    def model(name: str) -> str:
        return short(name) if Path(name).exists() else name

    words = ["python", "training/train.py", "--data", short(args.data.absolute()), "--out", short(args.out)]
    words += ["--preset", short(args.preset) if Path(args.preset).is_file() else args.preset] if args.preset else []
    words += ["--from", model(args.origin)] if args.origin else []
    words += ["--average", *map(model, args.average)] if args.average else []
    words += ["--seed", str(args.seed)] if args.seed is not None else []
    words += [word for setting in args.set if not setting.startswith("report.") for word in ("--set", setting)]
    device, threads = accelerator.device, torch.get_num_threads()
    cores = f"{threads} {platform.machine()} CPU {'core' if threads == 1 else 'cores'}"
    hardware = f"{accelerator.num_processes} x {torch.cuda.get_device_name(device) if device.type == 'cuda' else cores}"
    data = f"{settings.report.data_name or short(args.data.absolute())}, {len(corpus.training):,} photos"
    return TrainingRun(
        shlex.join(words), 0, 0.0, hardware.removeprefix("1 x "), data, settings.report.data_terms, corpus.fingerprint
    )


def launch(args: Namespace) -> None:
    deadline = time.monotonic() + 60 * args.minutes if args.minutes else float("inf")
    accelerator = Accelerator(
        cpu=best_device().type == "cpu", kwargs_handlers=[InitProcessGroupKwargs(timeout=PREPARATION_TIMEOUT)]
    )
    keep_freed_memory()
    main, path = accelerator.is_main_process, args.out / CHECKPOINT
    if args.average and not args.origin:
        raise ValueError("--average starts a run from the mean of several models. Name one of them with --from.")
    _check_folder(args)
    overrides = parse_overrides(args.set) | ({} if args.seed is None else {"seed": args.seed})
    checkpoint = read_checkpoint(path) if args.resume else None
    origin = StoredModel(locate(args.origin)) if args.origin and not checkpoint else None
    if checkpoint:
        settings = _resumed_settings(args, overrides, checkpoint, accelerator.num_processes)
    else:
        settings = _new_settings(args, overrides, origin)
    with accelerator.main_process_first():
        corpus = _read_corpus(args.data, settings, aloud=main)
    if checkpoint and checkpoint["config"]["runs"][-1]["fingerprint"] != corpus.fingerprint:
        raise ValueError(f"Cannot resume {args.out}: --data has other photos, captions or labels than the run had.")
    precision = Precision.choose(accelerator.device, settings.optimiser.precision, accelerator.mixed_precision)
    teacher = Teacher(settings.teacher, corpus.mixer, precision) if settings.teacher.editor else None
    if args.dry_run:
        accelerator.print("\n".join([*corpus.photos.problems[PROBLEMS_SHOWN:], json.dumps(asdict(settings), indent=2)]))
        return

    with ExitStack() as held:
        if main:
            args.out.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(args.out / ".lock", timeout=0))
            except Timeout:
                raise ValueError(f"Another process is training in {args.out}.") from None
            if corpus.photos.problems:
                (args.out / "left-out.txt").write_text("\n".join(corpus.photos.problems) + "\n", "utf-8", "replace")
        with accelerator.main_process_first():
            backbone = load_backbone(settings.discriminator, precision.dtype).to(precision.device)
            if main and not checkpoint:
                start = origin.load(with_discriminator=origin.has_discriminator) if origin else None
                if start:
                    average_into(start, args.average)
                run = _describe_run(args, settings, corpus, accelerator)
                model, layouts = prepare(corpus, settings, start, run, backbone, precision)
                progress = Progress(args.origin or "", accelerator.num_processes)
                TrainingState(settings, model, layouts, progress, precision.device).save(path)
        # A new run also starts from its checkpoint: all processes get the same weights, and resuming is no exception.
        state = TrainingState.restore(checkpoint or read_checkpoint(path), precision.device)
        del checkpoint
        task = EditingObjective if settings.generator.edits else DrawingObjective
        objective = task(
            settings, state.model, state.critic, backbone, corpus, state.layouts, precision, state.moments, teacher
        )
        if state.inspector:
            objective.inspection = Lens(precision.dtype).to(precision.device), state.inspector
        if settings.optimiser.compile and objective.replays:  # other steps change their shapes
            objective.compile()
        reporter = Reporter(args.out, state, objective, args.steps, deadline) if main else None
        train(state, objective, accelerator, reporter, args.steps, deadline)
    accelerator.end_training()
