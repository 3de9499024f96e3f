"""The results as tables."""

from terminal import BOLD, DIM, GREEN, PLAIN, RED, YELLOW, Cell, paint, print_table
from words import Json, counted, duration, names, place, releases, size, summary_rows, what_ran

# Speeds between these are within the noise of a shared machine, and get no colour.
_BEHIND, _AHEAD = 0.95, 1.05

# A sweep's aims: a share of the rival's speed or, without a rival, of the roofline.
_SPEED_BAR, _ROOFLINE_BAR = 0.7, 0.25
_WORST_SHOWN = 10


def _speed_cell(speed: float | None) -> Cell:
    if speed is None:
        return Cell("-", DIM)
    return Cell(f"{speed:.2f}", RED if speed < _BEHIND else GREEN if speed > _AHEAD else PLAIN)


def _score_columns(results: Json) -> list[str]:
    subject, rival = names(results)
    return [f">{subject}", ">peak", f">{rival}", ">peak", ">speed", ">workspace"]


def _score_cells(score: Json) -> list[Cell]:
    """Of a layer, a sum of layers, or a mean, which has only a speed."""
    if "subject" not in score:
        return [*[Cell()] * 4, _speed_cell(score["speed"]), Cell()]
    cells = []
    for side in (score["subject"], score["rival"]):
        if side["ms"] is None:
            cells += [Cell("-", DIM), Cell()]
        else:
            cells += [Cell(duration(side["ms"])), Cell(f"{side['peak_share']:.0%}", DIM)]
    return [*cells, _speed_cell(score["speed"]), Cell(size(score["subject"]["workspace"]))]


def _layer_columns(results: Json, series: Json) -> list[str]:
    columns = ["<layer", ">calls", *_score_columns(results), "<solver", "<against"]
    return [*columns, ">roofline"] if series["bytes_per_second"] else columns


def _layer_row(layer: Json) -> list[Cell]:
    subject, rival = layer["subject"], layer["rival"]
    row = [Cell(layer["layer"]), Cell(str(layer["calls"])), *_score_cells(layer)]
    row += [Cell(subject["method"]), Cell(rival["method"], DIM)]
    return row if subject["roofline_share"] is None else [*row, Cell(f"{subject['roofline_share']:.0%}")]


def _print_heading(results: Json) -> None:
    print(paint(f"{' beside '.join(releases(results))}: {what_ran(results)}", BOLD))
    peaks = (
        f"{series['peak_gflops']:.0f} GFLOP/s on {place(results, series)}" for series in results["series"]
    )
    print(f"{results['processor']}; peak {', '.join(peaks)}")
    if (factor := results["batch_factor"]) > 1:
        print(f"{names(results)[0]} runs at {factor} times the batch, and its times are divided by as much.")
    for name, value in results["settings"].items():
        print(paint(f"{name} is {value}", YELLOW))


def _print_layers(results: Json, series: Json, workload: Json) -> None:
    total = "calls with a rival" if workload["unopposed"] and workload["speed"] else "all calls"
    rows = [*map(_layer_row, workload["layers"]), [Cell(total, BOLD), Cell(), *_score_cells(workload)]]
    print_table(f"{workload['name']} on {place(results, series)}", _layer_columns(results, series), rows)


def _print_summary(results: Json, series: Json) -> None:
    scores = []
    for name, score in summary_rows(series):
        scores.append((Cell(name, BOLD if score is series else PLAIN), score))
        if results["pass"] == "all":
            scores += [(Cell(f"  {name}", DIM), part) for name, part in score["passes"].items()]
    rows = [[label, *_score_cells(score), _speed_cell(score.get("thread_gain"))] for label, score in scores]
    columns = ["<workload", *_score_columns(results), *([">thread gain"] if "thread_gain" in series else [])]
    print_table(f"Summary on {place(results, series)}", columns, rows)

    if worst := series.get("worst"):
        print("  worst layer that takes 1% or more: {speed:.2f}, {layer} in {workload}".format_map(worst))
    if series["depthwise_speed"]:
        print(f"  depthwise layers together: {series['depthwise_speed']:.2f}")
    if unopposed := sum(workload["unopposed"] for workload in series["workloads"]):
        lack = f"{names(results)[1]} has no implementation, or only reference code"
        print(paint(f"  in no speed: {counted(unopposed, 'layer')} for which {lack}", YELLOW))


def _print_legend(results: Json) -> None:
    subject, rival = names(results)
    mean = ", as the geometric mean over a workload's lines" if results["each_line"] else ""
    print(paint(f"\nspeed: {rival}'s time over {subject}'s{mean}", DIM))
    print(paint("peak: a direct convolution's FLOP/s, as a share of the peak", DIM))
    if len(results["series"]) > 1:
        first = place(results, results["series"][0])
        print(paint(f"thread gain: {subject}'s gain over {first}, as a share of {rival}'s gain", DIM))


def _margin(layer: Json) -> float:
    """Its figure over its bar."""
    if layer["speed"] is not None:
        return float(layer["speed"] / _SPEED_BAR)
    return (layer["subject"]["roofline_share"] or 0) / _ROOFLINE_BAR


def _print_sweep(results: Json, series: Json) -> None:
    layers = sorted((layer for workload in series["workloads"] for layer in workload["layers"]), key=_margin)
    under = sum(_margin(layer) < 1 for layer in layers)
    title = (
        f"On {place(results, series)}, {under} of {len(layers)} are under {_SPEED_BAR} of {names(results)[1]} or, "
        f"without it, {_ROOFLINE_BAR:.0%} of the roofline ({size(series['bytes_per_second'] or 0)} a second)"
    )
    rows = [_layer_row(layer) for layer in layers[: max(under, _WORST_SHOWN)]]
    print_table(title, _layer_columns(results, series), rows)


def print_tables(results: Json, with_layers: bool) -> None:
    _print_heading(results)
    for series in results["series"] if with_layers else []:
        for workload in series["workloads"]:
            _print_layers(results, series, workload)
    for series in results["series"]:
        _print_summary(results, series)
    _print_legend(results)
    for series in results["series"] if results["sweep"] else []:
        _print_sweep(results, series)
    for warning in results["warnings"]:
        print(paint(f"warning: {warning}", YELLOW))
    if results["failures"]:
        print(paint(f"The figures leave out {counted(results['failures'], 'failure')}.", RED))
