"""Whether a colour shows on the subject, judged from pixels alone: the picture's middle against its rim."""

import torch
from torch import Tensor

COLOURS = ("red", "yellow", "blue", "black", "white")
HUES = {"red": (340, 380), "yellow": (38, 72), "blue": (190, 255)}  # degrees
LEAST_SHARE = 0.05  # of the middle's pixels


def has_colour(pictures: Tensor, colour: str) -> Tensor:
    """(N, H, W) booleans for pictures in [0, 1]."""
    value = pictures.amax(1)
    saturation = (value - pictures.amin(1)) / value.clamp(min=1e-6)
    if colour == "black":
        return value < 0.25
    if colour == "white":
        return (value > 0.7) & (saturation < 0.2)
    red, green, blue = pictures.unbind(1)
    hue, (low, high) = torch.atan2(3**0.5 * (green - blue), 2 * red - green - blue).rad2deg(), HUES[colour]
    return ((hue - low) % 360 <= high - low) & (saturation > (0.3 if colour == "blue" else 0.45)) & (value > 0.3)


def middle_and_rim(marked: Tensor) -> tuple[Tensor, Tensor]:
    """The marked share of the central quarter of the area, and of a border an eighth of the side wide."""
    height, width = marked.shape[1:]
    rim = torch.ones(height, width, dtype=torch.bool, device=marked.device)
    rim[height // 8 : -(height // 8), width // 8 : -(width // 8)] = False
    middle = marked[:, height // 4 : -(height // 4), width // 4 : -(width // 4)]
    return middle.float().mean((1, 2)), marked[:, rim].float().mean(1)


def shows_on_subject(pictures: Tensor, colour: str) -> Tensor:
    middle, rim = middle_and_rim(has_colour(pictures, colour))
    return (middle >= LEAST_SHARE) & (middle > rim)
