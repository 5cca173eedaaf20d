"""What keeping 5 of 20 candidates gains over drawing 5: `python benchmarks/candidates.py DATA`."""

import sys
import time
import warnings
from pathlib import Path
from statistics import fmean

import torch
from crdcgan.training.data.readers import read_folder
from crdcgan.training.evaluation.distances import frechet_distance, kernel_distance
from crdcgan.training.evaluation.lpips import PerceptualDistance
from crdcgan.training.evaluation.networks import FeatureNetwork
from crdcgan.training.evaluation.sets import PhotoSet
from crdcgan.training.passes import spaced
from crdcgan.training.precision import Precision

from crdcgan import CRDCGANPipeline
from crdcgan.models.backbones import INCEPTION

CAPTIONS, LPIPS_EVERY = 60, 4

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    pipe = CRDCGANPipeline.from_pretrained("birds", with_discriminator=True)
    precision, test = Precision.choose(pipe.device), PhotoSet.of(read_folder(Path(sys.argv[1]), "test"))
    inception, lpips = FeatureNetwork(INCEPTION, precision), PerceptualDistance(precision)
    real, rows = test.features(inception), spaced(len(test), CAPTIONS)
    for candidates in (None, 20):
        started = time.perf_counter()
        sets = [
            pipe(test.records[i].captions[0], 5, seed=i, candidates=candidates, output_type="pt").images for i in rows
        ]
        each, fake = 1000 * (time.perf_counter() - started) / len(sets), torch.cat(list(map(inception, sets)))
        variety = fmean(map(lpips, sets[::LPIPS_EVERY]))
        print(
            f"candidates={candidates}: FID {frechet_distance(real, fake):.1f}, KID x 1000 "
            f"{1000 * kernel_distance(real, fake):.1f}, LPIPS {variety:.3f}, {each:.0f} ms"
        )
