"""The frozen backbone's features of every photo."""

from collections.abc import Sequence

import numpy as np
import torch
from crdcgan.training.data.batches import Corpus
from crdcgan.training.data.cache import MappedRows
from crdcgan.training.passes import chunks
from crdcgan.training.precision import Precision

from crdcgan.files import written_aside
from crdcgan.models.backbones import Backbone, Description

MAX_CACHED_BYTES = 8 << 30


class Descriptions:
    """The backbone's features of each photo: kept beside the photo cache, or computed anew when too large for it."""

    def __init__(self, corpus: Corpus, backbone: Backbone, precision: Precision) -> None:
        self.photos, self.backbone, self.precision = corpus.photos, backbone, precision
        self.cached = None
        regions, pooled = self[[0]]
        self.widths = [regions.numel(), pooled.numel()]
        if 2 * sum(self.widths) * len(self.photos) > MAX_CACHED_BYTES:
            return
        path = self.photos.features_path(type(backbone).__name__)
        if not path.exists():
            with written_aside(path, durable=True) as aside, aside.open("wb") as file:
                for indices in chunks(range(len(self.photos)), "Describing photos"):
                    regions, pooled = self[indices]
                    file.write(torch.cat([regions.flatten(1), pooled], 1).half().cpu().numpy().data)
        self.cached = MappedRows(path, (sum(self.widths),), np.float16)

    def __getitem__(self, indices: Sequence[int]) -> Description:
        device = self.precision.device
        if self.cached is None:
            with torch.no_grad():
                return self.backbone.describe(self.photos.pictures(indices, device))
        regions, pooled = self.cached[indices].to(device, self.precision.dtype).split(self.widths, 1)
        return Description(regions.unflatten(1, (-1, self.backbone.region_dim)), pooled)
