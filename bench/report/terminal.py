"""Colour and aligned columns, on standard output."""

import os
import sys
from typing import NamedTuple

PLAIN, BOLD, DIM, RED, GREEN, YELLOW = 0, 1, 2, 31, 32, 33


class Cell(NamedTuple):
    text: str = ""
    style: int = PLAIN


def paint(text: str, style: int) -> str:
    takes_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\033[{style}m{text}\033[0m" if style and takes_colour else text


def print_table(title: str, columns: list[str], rows: list[list[Cell]]) -> None:
    """A column is its alignment, < or >, and then its heading. A row may end early, and any excess is left out."""
    print("\n" + paint(title, BOLD))
    rows = [[Cell(column[1:], BOLD) for column in columns], *rows]
    widths = [max(len(row[i].text) for row in rows if i < len(row)) for i in range(len(columns))]
    for row in rows:
        cells = zip(row, columns, widths, strict=False)
        texts = (paint(f"{cell.text:{column[0]}{width}}", cell.style) for cell, column, width in cells)
        print("  " + "  ".join(texts).rstrip())
