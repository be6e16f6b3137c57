"""The one-page quality sheet, and pages of text in the same dress."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from reconstruction.pictures.page import AMBER, GREEN, GREY, RED, WHITE, Page, font
from reconstruction.pictures.planes import TILE, strip, three_planes
from reconstruction.result import REJECTED_WEIGHT, PlacedStack, Reconstruction

WIDTH = 3 * TILE
GRADES = {
    "pass": (GREEN, "Automatic checks found nothing wrong. Confirm any finding on the source slices."),
    "review": (AMBER, "Compare with the source slices before relying on this volume."),
    "fail": (RED, "Do not read from this volume. Use the source slices."),
}
MOST_LINES = 14
"""Of stacks used, and of reasons for those that were not, so that the sheet stays one page."""
PLOT_HEIGHT, AXIS_WIDTH = 150, 34
BLUE = (110, 170, 250)


def quality_sheet(result: Reconstruction, set_aside: Mapping[str, str]) -> Image.Image:
    """`set_aside` holds the reason for each input that never became a stack. Its names are never drawn."""
    page, verdict, volume = Page(WIDTH), result.verdict, result.volume
    colour, advice = GRADES[verdict.grade]
    page.write(f"Fetal brain reconstruction: {verdict.grade.upper()}", colour, 26)
    for sentence in (advice, *verdict.reasons):
        page.write(sentence)
    page.skip()
    greys = [cut / volume.white for cut in three_planes(volume)]
    page.write(f"The volume: {volume.voxel_mm} mm voxels, in {volume.axes} axes", GREY)
    page.paste(strip(greys))
    page.write("Support: grey was measured from three directions, amber from fewer, and red was filled in", GREY)
    page.paste(strip([_tinted(*pair) for pair in zip(greys, three_planes(result.support), strict=True)], False))
    page.write("Motion, shot by shot: turn in degrees (white), shift in mm (blue), rejected slices (red)", GREY)
    page.paste(_motion_plot(result.used))
    page.skip()
    used = [f"Used: {part.stack.name}, weight {part.quality:.2f}; {part.remark}" for part in result.used]
    unused = [f"Not used: {name}, because {reason}" for name, reason in result.dropped.items()]
    unused += [f"Not used: {count} more, because {reason}" for reason, count in Counter(set_aside.values()).items()]
    for lines, shade in ((used, WHITE), (unused, GREY)):
        for line in lines if len(lines) <= MOST_LINES else [*lines[:MOST_LINES], "The report lists the rest."]:
            page.write(line, shade, 14)
    return page.finish()


def text_page(title: str, paragraphs: Sequence[str]) -> Image.Image:
    page = Page(WIDTH, margin=40)
    page.write(title, AMBER, 34)
    for paragraph in paragraphs:
        page.skip(20)
        page.write(paragraph, WHITE, 22)
    return page.finish(least_height=2 * TILE)


def _tinted(grey: np.ndarray, support: np.ndarray) -> np.ndarray:
    stops = [0.2, 0.6, 0.85]
    tint = np.stack([np.interp(support, stops, channel) for channel in zip(RED, AMBER, WHITE, strict=True)], axis=-1)
    lifted = grey.clip(0, 1) + np.interp(support, stops, [0.35, 0.15, 0]) * (grey > 0.05)
    return lifted[..., None] * tint / 255


def _motion_plot(used: Sequence[PlacedStack]) -> Image.Image:
    plot = Image.new("RGB", (WIDTH, PLOT_HEIGHT + 20))
    draw, width = ImageDraw.Draw(plot), (WIDTH - AXIS_WIDTH) / len(used)
    top = 5 * np.ceil(max(max(part.turns_degrees.max(), part.shifts_mm.max(), 1) for part in used) / 5)
    draw.text((0, 0), f"{top:.0f}", GREY, font(13))
    draw.text((0, PLOT_HEIGHT - 14), "0", GREY, font(13))
    for number, part in enumerate(used):
        left, order = AXIS_WIDTH + number * width, np.argsort(part.shots)
        draw.rectangle((left, 0, left + width - 4, PLOT_HEIGHT), (28, 28, 28))
        draw.text((left, PLOT_HEIGHT + 2), part.stack.name[-int(width / 7) :], GREY, font(13))
        across = left + (width - 4) * (part.shots[order] + 0.5) / len(part.stack.pixels)
        for x in across[part.weights[order] <= REJECTED_WEIGHT]:
            draw.line((x, 0, x, PLOT_HEIGHT), RED)
        for values, colour in ((part.shifts_mm, BLUE), (part.turns_degrees, WHITE)):
            draw.line(np.c_[across, PLOT_HEIGHT * (1 - values[order] / top)].ravel().tolist(), colour, 2)
    return plot
