"""Draws the figures that `tests/bench --json` wrote, as an SVG image on standard output."""

import argparse
import json
from pathlib import Path

from .measuring import Figures

PANELS = {
    "converge_s": "First deployment, s",
    "converge_cpu_s": "First deployment, CPU s",
    "converge_requests": "First deployment, requests",
    "idle_mb": "Memory at rest, MB",
    "peak_mb": "Peak memory, MB",
    "idle_cpu_s": "CPU at rest, s",
    "heal_p50_ms": "Median heal, ms",
    "heal_p95_ms": "Heal, 95th percentile, ms",
    "list_ms": "Listing all apps, ms",
    "commit_ms": "Webhook until live, ms",
    "commit_cpu_s": "Three commits, CPU s",
    "restart_s": "Restart until healed, s",
}
CONTENDERS = {"trueup": ("trueup", "#0b7a5a"), "argocd": ("Argo CD", "#9aa3ad"), "argocd-tuned": ("tuned", "#9aa3ad")}
COLUMNS, WIDTH, HEIGHT, MARGIN = 3, 290, 104, 16
BARS_AT, LONGEST_BAR = 62, 160


def panel(name: str, results: dict[str, Figures]) -> list[str]:
    """One figure, on a linear scale of its own."""
    values = {contender: results[contender][name] for contender in CONTENDERS if name in results.get(contender, {})}
    shapes = [f'<text y="14" font-weight="bold">{PANELS[name]}</text>']
    for row, (contender, value) in enumerate(values.items()):
        label, colour = CONTENDERS[contender]
        top, length = 24 + 21 * row, max(1, LONGEST_BAR * value / max(values.values()))
        shapes += [
            f'<text y="{top + 12}">{label}</text>',
            f'<rect x="{BARS_AT}" y="{top}" width="{length:.1f}" height="15" fill="{colour}"/>',
            f'<text x="{BARS_AT + length + 5:.1f}" y="{top + 12}">{value:,.{1 if value < 10 else 0}f}</text>',
        ]
    return shapes


def chart(results: dict[str, Figures]) -> str:
    width, height = COLUMNS * WIDTH + MARGIN, len(PANELS) // COLUMNS * HEIGHT + MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for place, name in enumerate(PANELS):
        row, column = divmod(place, COLUMNS)
        lines.append(f'<g transform="translate({MARGIN + column * WIDTH} {MARGIN + row * HEIGHT})">{"".join(panel(name, results))}</g>')
    return "\n".join([*lines, "</svg>"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    print(chart(json.loads(parser.parse_args().figures.read_text())))
