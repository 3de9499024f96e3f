"""A bar chart in SVG of the subject's speed over the rival's, by workload and number of threads."""

import html
import math
from collections.abc import Iterator

from words import Json, names, place, releases, summary_rows, what_ran

# In pixels.
_WIDTH, _MARGIN, _FOOTER_HEIGHT, _LEGEND_ITEM_WIDTH = 760, 24, 62, 104
_PLOT_LEFT, _PLOT_TOP, _PLOT_WIDTH = 170, 92, 530
_BAR_HEIGHT, _BAR_GAP, _ROW_GAP, _VALUE_WIDTH = 14, 2, 12, 36

_MOST_TICKS = 8

# The chart brings its own background, so it stays legible on a page whose theme is not the system's.
_STYLE = """<style>
text{font:13px -apple-system,'Segoe UI',Helvetica,Arial,sans-serif;fill:#1f2328}
.title{font-size:17px;font-weight:600}.mean{font-weight:600}.end{text-anchor:end}
.note,.tick{font-size:12px;fill:#59636e}.tick{text-anchor:middle}
.value{font-size:12px;paint-order:stroke;stroke:#fff;stroke-width:6}
.card{fill:#fff;stroke:#d1d9e0}.grid{stroke:#e4e8ec}
.par{stroke:#1f2328;stroke-width:1.5}.series0{fill:#1f6feb}.series1{fill:#f0a03c}
@media (prefers-color-scheme:dark){
text{fill:#e6edf3}.note,.tick{fill:#9198a1}.card{fill:#0d1117;stroke:#3d444d}.value{stroke:#0d1117}
.grid{stroke:#262c36}.par{stroke:#e6edf3}.series0{fill:#4493f8}}
</style>"""


def _text(x: float, y: float, classes: str, text: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" class="{classes}">{html.escape(text, quote=False)}</text>'


def _box(x: float, y: float, width: float, series: int) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{_BAR_HEIGHT}" class="series{series}"/>'
    )


def _upright(x: float, bottom: int, classes: str) -> str:
    return f'<path d="M{x:.1f} {_PLOT_TOP}V{bottom}" class="{classes}"/>'


def _choose_ticks(longest: float) -> list[float]:
    step = 0.25
    while longest > _MOST_TICKS * step:
        step *= 2
    return [tick * step for tick in range(math.ceil(longest / step) + 1)]


def _heading(results: Json) -> Iterator[str]:
    yield _text(_MARGIN, 36, "title", "{}'s speed over {}'s".format(*names(results)))
    yield _text(_MARGIN, 57, "note", f"Longer is faster: {what_ran(results)}")
    for index, series in enumerate(results["series"]):
        x = _WIDTH - (len(results["series"]) - index) * _LEGEND_ITEM_WIDTH - _MARGIN / 2
        yield _box(x, 24, _BAR_HEIGHT, index)
        yield _text(x + _BAR_HEIGHT + 6, 36, "", place(results, series))


def _bars(speeds: list[float | None], top: float, unit: float, classes: str) -> Iterator[str]:
    """A value stands at the end of its bar, or past the line at 1 if that would cross it."""
    for series, speed in enumerate(speeds):
        y = top + series * (_BAR_HEIGHT + _BAR_GAP)
        if speed is None:
            yield _text(_PLOT_LEFT + 5, y + _BAR_HEIGHT - 3, "note", "no rival")
            continue
        yield _box(_PLOT_LEFT, y, speed * unit, series)
        end = unit if 0 < (1 - speed) * unit < _VALUE_WIDTH else speed * unit
        yield _text(_PLOT_LEFT + end + 5, y + _BAR_HEIGHT - 3, classes, f"{speed:.2f}")


def draw_chart(results: Json) -> Iterator[str]:
    """Its lines."""
    rows = summary_rows(results["series"][0])
    columns = [[score["speed"] for _, score in summary_rows(series)] for series in results["series"]]
    ticks = _choose_ticks(max(1, *(speed or 0 for column in columns for speed in column)))
    unit = _PLOT_WIDTH / ticks[-1]
    row_height = len(columns) * (_BAR_HEIGHT + _BAR_GAP) - _BAR_GAP + _ROW_GAP
    bottom = _PLOT_TOP + len(rows) * row_height
    height = bottom + _FOOTER_HEIGHT

    frame = f'width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>\n{_STYLE}'
    yield f'<rect x=".5" y=".5" width="{_WIDTH - 1}" height="{height - 1}" rx="8" class="card"/>'
    yield from _heading(results)
    for tick in ticks:
        yield _upright(_PLOT_LEFT + tick * unit, bottom, "grid")
        yield _text(_PLOT_LEFT + tick * unit, bottom + 17, "tick", f"{tick:g}\N{MULTIPLICATION SIGN}")
    for row, (name, score) in enumerate(rows):
        top, weight = _PLOT_TOP + row * row_height, " mean" if "workloads" in score else ""
        yield _text(_PLOT_LEFT - 10, top + row_height / 2 + 4, f"end{weight}", name)
        yield from _bars([column[row] for column in columns], top + _ROW_GAP / 2, unit, f"value{weight}")
    yield _upright(_PLOT_LEFT + unit, bottom, "par")
    yield _text(_PLOT_LEFT + unit, _PLOT_TOP - 7, "tick", names(results)[1])
    yield _text(_MARGIN, height - 17, "note", f"{' and '.join(releases(results))} on {results['processor']}")
    yield "</svg>"
