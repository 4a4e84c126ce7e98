"""Draws times as an SVG: a row for each model, and a dot for each tool on a logarithmic axis."""

from __future__ import annotations

import math
from html import escape

COLOURS = ("#6b7280", "#0a7d4f", "#c2410c")
LEFT, WIDTH, TOP, ROW = 150, 520, 44, 24


def dots(tools: list[str], seconds: dict[str, list[float]], notes: dict[str, str]) -> str:
    times = [time for row in seconds.values() for time in row]
    first, last = math.floor(math.log10(min(times))), math.ceil(math.log10(max(times)))
    bottom = TOP + ROW * len(seconds)

    def x(time: float) -> float:
        return round(LEFT + WIDTH * (math.log10(time) - first) / (last - first), 1)

    def text(left: float, base: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{left}" y="{base}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = ['<rect width="100%" height="100%" fill="#fff"/>']
    for power in range(first, last + 1):
        place = x(10.0**power)
        parts.append(f'<path d="M{place} {TOP - 8}V{bottom}" stroke="#e5e7eb"/>')
        parts.append(text(place, bottom + 16, f"{10**power} s" if power >= 0 else f"{10 ** (power + 3)} ms", "middle"))
    for index, (tool, colour) in enumerate(zip(tools, COLOURS, strict=True)):
        parts.append(f'<circle cx="{LEFT + 120 * index}" cy="16" r="5" fill="{colour}"/>')
        parts.append(text(LEFT + 120 * index + 10, 20, tool))
    for index, (model, row) in enumerate(seconds.items()):
        y = TOP + ROW * index + 8
        parts += [text(LEFT - 14, y + 4, model, "end"), text(LEFT + WIDTH + 55, y + 4, notes[model], "end")]
        parts.append(f'<path d="M{x(min(row))} {y}H{x(max(row))}" stroke="#d1d5db"/>')
        for time, colour in zip(row, COLOURS, strict=True):
            parts.append(f'<circle cx="{x(time)}" cy="{y}" r="5" fill="{colour}"/>')
    size = f'width="{LEFT + WIDTH + 70}" height="{bottom + 28}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *parts, "</svg>\n"])
