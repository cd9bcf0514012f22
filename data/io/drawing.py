"""Drawing events, and laying out captioned panels. Pictures are (H, W, 3) uint8."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from .images import Array, Image, quantise, to_grey

BRIGHTER, DARKER = (0.9, 0.1, 0.1), (0.1, 0.3, 1.0)


def draw_events(polarity: Array, over: Image | None = None) -> Image:
    """A polarity sum (H, W) in red (brighter) and blue (darker), on white or over a frame."""
    size = np.abs(polarity)
    full = np.percentile(size[size > 0], 95) if size.any() else 1
    opacity = (size / full).clip(0, 1)[..., None] * (1 if over is None else 0.8)
    ground = 1.0 if over is None else to_grey(over)[..., None]
    colour = np.where(polarity[..., None] > 0, BRIGHTER, DARKER)
    return quantise(ground + opacity * (colour - ground))


def captioned(image: Image, *lines: str) -> Image:
    width = image.shape[1]
    size = max(width // 28, 11)
    while size > 6 and max(map(PIL.ImageFont.load_default(size).getlength, lines)) > width - 4:
        size -= 1
    step = max(width // 28, 11) * 4 // 3
    bar = PIL.Image.new("RGB", (width, step * len(lines) + 4), "white")
    for row, line in enumerate(lines):
        font = PIL.ImageFont.load_default(size)
        PIL.ImageDraw.Draw(bar).text((2, row * step + 1), line, "black", font)
    return np.vstack([image, np.asarray(bar)])


def grid_of(panels: list[Image], columns: int, gap: int = 4) -> Image:
    height, width = (max(panel.shape[axis] for panel in panels) + gap for axis in (0, 1))
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    sheet = np.full((rows * height - gap, columns * width - gap, 3), 255, np.uint8)
    for k, panel in enumerate(panels):
        top, left = k // columns * height, k % columns * width
        sheet[top : top + panel.shape[0], left : left + panel.shape[1]] = panel
    return sheet
