"""Sets of real photos, with their features cached beside the decoded pixels."""

import warnings
from collections.abc import Callable, Sequence

import safetensors.torch
import torch
from crdcgan.training.data.cache import PhotoCache, digest
from crdcgan.training.data.records import Listing, label_groups
from crdcgan.training.evaluation.networks import FeatureNetwork
from crdcgan.training.passes import chunks, spaced
from PIL import Image
from torch import Tensor

from crdcgan.files import written_aside

SIZE = 256


class PhotoSet:
    def __init__(self, photos: PhotoCache, rows: list[int]) -> None:
        self.photos, self.rows = photos, rows
        self.records = [photos.records[row] for row in rows]
        self.groups = torch.tensor(label_groups(self.records))

    @classmethod
    def of(cls, listing: Listing, most: int | None = None) -> "PhotoSet":
        """With `most`, an evenly spaced part of the listing."""
        photos = PhotoCache(listing, SIZE)
        if photos.problems:
            warnings.warn(
                f"Left out {len(photos.problems)} files or rows. The first: {photos.problems[0]}", stacklevel=2
            )
        return cls(photos, spaced(len(photos), most))

    def image(self, position: int) -> Image.Image:
        return Image.fromarray(self.photos.pixels[[self.rows[position]]][0].numpy())

    def __len__(self) -> int:
        return len(self.rows)

    def pictures(self, positions: Sequence[int]) -> Tensor:
        return self.photos.pictures([self.rows[position] for position in positions], torch.device("cpu")) / 2 + 0.5

    def mapped(self, measure: Callable[[Tensor], Tensor], task: str) -> Tensor:
        return torch.cat([measure(self.pictures(part)) for part in chunks(range(len(self)), task)])

    def features(self, network: FeatureNetwork) -> Tensor:
        path = self.photos.features_path(digest([network.identity, len(self)]))
        if not path.exists():
            with written_aside(path) as aside:
                safetensors.torch.save_file({"features": self.mapped(network, f"Real photos, {network.name}")}, aside)
        return safetensors.torch.load_file(path)["features"]
