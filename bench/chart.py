"""Draw grouped horizontal bars as SVG."""

from collections.abc import Sequence
from html import escape
from itertools import groupby

WIDTH = 640
LABEL_WIDTH = 190
LONGEST_BAR = 390
ROW = 20
GAP = 14


def bars(title: str, rows: Sequence[tuple[str, str, float]], highlight: str) -> str:
    """Each row is a group, a name and a value. Each group has its own scale."""
    parts = [f'<text x="12" y="24" font-size="15" font-weight="bold">{escape(title)}</text>']
    top = 44
    for group, members in groupby(rows, key=lambda row: row[0]):
        ranked = sorted(members, key=lambda row: row[2])
        parts.append(f'<text x="12" y="{top + 12}" font-weight="bold">{escape(group)}</text>')
        for _, name, value in ranked:
            length = value / ranked[-1][2] * LONGEST_BAR
            colour = "#0b7a75" if name == highlight else "#b8c0c8"
            parts += [
                f'<text x="{LABEL_WIDTH - 8}" y="{top + 12}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.0f}" height="{ROW - 5}" fill="{colour}"/>',
                f'<text x="{LABEL_WIDTH + length + 6:.0f}" y="{top + 12}">{value:.2f}</text>',
            ]
            top += ROW
        top += GAP
    style = 'font-family="sans-serif" font-size="13" fill="#1c2530"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" {style}>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
