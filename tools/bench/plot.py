# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Log-log plots of a figure against message size, side by side, as SVG."""

import math
from html import escape

# A title, and each line's name and points.
Panel = tuple[str, dict[str, list[tuple[int, float]]]]

COLOURS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
WIDTH, HEIGHT, MARGIN, LEGEND = 340, 260, 60, 130
SIZES = {64: "64 B", 1024: "1 KiB", 16384: "16 KiB", 1 << 20: "1 MiB"}


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "black") -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">'
            f"{escape(words)}</text>")


def line(points: list[tuple[float, float]], colour: str, width: int) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def draw_panel(panel: Panel, left: int) -> list[str]:
    title, lines = panel
    values = [value for points in lines.values() for _, value in points] or [1.0]
    low = math.floor(math.log10(min(values)))
    high = math.floor(math.log10(max(values))) + 1

    def x(size: int) -> float:
        return left + WIDTH * math.log(size / min(SIZES)) / math.log(max(SIZES) / min(SIZES))

    def y(value: float) -> float:
        return 35 + HEIGHT * (high - math.log10(value)) / (high - low)

    parts = [text(left + WIDTH / 2, 20, title)]
    for value in (10.0**power for power in range(low, high + 1)):
        parts += [line([(left, y(value)), (left + WIDTH, y(value))], "#dddddd", 1),
                  text(left - 6, y(value) + 4, f"{value:g}", "end")]
    parts += [text(x(size), HEIGHT + 55, name) for size, name in SIZES.items()]
    return parts + [line([(x(size), y(value)) for size, value in points], colour, 2)
                    for points, colour in zip(lines.values(), COLOURS) if points]


def draw(panels: list[Panel]) -> str:
    right = len(panels) * (WIDTH + MARGIN)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{right + LEGEND}" '
             f'height="{HEIGHT + 70}" font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>']
    for i, panel in enumerate(panels):
        parts += draw_panel(panel, MARGIN + i * (WIDTH + MARGIN))
    parts += [text(right + 25, 50 + 20 * i, name, "start", colour)
              for i, (name, colour) in enumerate(zip(panels[0][1], COLOURS))]
    return "\n".join([*parts, "</svg>\n"])
