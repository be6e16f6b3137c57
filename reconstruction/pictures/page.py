"""A dark page that grows downwards and ends with the research-use statement."""

from __future__ import annotations

import textwrap
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from reconstruction import RESEARCH_USE, __version__

Colour = tuple[int, int, int]
WHITE, GREY, GREEN, AMBER, RED = (240, 240, 240), (165, 165, 165), (110, 205, 140), (250, 190, 70), (250, 110, 100)
LETTER_WIDTH = 0.52
"""Of the font's size, on the safe side for English."""


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class Page:
    def __init__(self, width: int, margin: int = 20) -> None:
        self._width, self._margin = width, margin
        self._parts: list[Image.Image] = []

    def write(self, text: str, colour: Colour = WHITE, size: int = 15) -> None:
        for line in textwrap.wrap(text, int(self._width / (LETTER_WIDTH * size))):
            part = Image.new("RGB", (self._width, round(1.45 * size)))
            ImageDraw.Draw(part).text((0, 0), line, colour, font(size))
            self.paste(part)

    def skip(self, height: int = 12) -> None:
        self.paste(Image.new("RGB", (1, height)))

    def paste(self, part: Image.Image) -> None:
        self._parts.append(part)

    def finish(self, least_height: int = 0) -> Image.Image:
        self.skip(max(8, least_height - sum(part.height for part in self._parts)))
        self.write(f"{RESEARCH_USE} fetal-svr {__version__}", GREY)
        top = self._margin
        page = Image.new("RGB", (self._width + 2 * top, sum(part.height for part in self._parts) + 2 * top))
        for part in self._parts:
            page.paste(part, (self._margin, top))
            top += part.height
        return page
