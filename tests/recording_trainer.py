"""The trainer, recording what each process saw and learned: `recording_trainer.py FOLDER OPTIONS...`."""

import os
import sys

import torch
from crdcgan.training import launch

from crdcgan.cli import main

real_train = launch.train


def recording_train(state, objective, *rest):
    photos, losses, start = [], objective.losses, state.trained[0][0].clone()
    objective.losses = lambda batch: photos.extend(batch.pixels.sum((1, 2, 3)).tolist()) or losses(batch)
    real_train(state, objective, *rest)
    record = {"photos": photos, "weights": state.trained, "moved": not torch.equal(start, state.trained[0][0])}
    torch.save(record, f"{sys.argv[1]}/{os.environ['RANK']}.pt")


launch.train = recording_train
sys.exit(main(["train", *sys.argv[2:]]))
