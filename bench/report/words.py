"""The phrases that the tables and the chart share."""

from typing import Any

Json = dict[str, Any]  # an object of the document that --json prints

SIDES = ("subject", "rival")


def _quantity(value: float, unit: str) -> str:
    """Three significant digits, or more if the whole part has them."""
    return f"{value:.{(value < 99.95) + (value < 9.995)}f} {unit}"


def duration(ms: float) -> str:
    if ms < 0.9995:
        return _quantity(ms * 1e3, "us")
    return _quantity(ms, "ms") if ms < 999.5 else _quantity(ms / 1e3, "s")


def size(count: float) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 2**power:
            return _quantity(count / 2**power, unit)
    return f"{count:.0f} B"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def names(results: Json) -> tuple[str, str]:
    return results["subject"]["name"], results["rival"]["name"]


def releases(results: Json) -> list[str]:
    return [f"{results[side]['name']} {results[side]['version']}" for side in SIDES]


def place(results: Json, series: Json) -> str:
    """Such as "2 threads" or "cuda:0"."""
    return counted(series["threads"], "thread") if results["device"] == "cpu" else results["device"]


def what_ran(results: Json) -> str:
    if results["sweep"]:
        return "each line as it is written"
    passes = "three passes" if results["pass"] == "all" else results["pass"]
    dtype = "TF32" if results["tf32"] and results["dtype"] == "f32" else results["dtype"]
    layout = "channels-last" if results["layout"] == "nhwc" else "channels-first"
    packing = "packing timed" if results["time_packing"] else "filters packed beforehand"
    return f"{passes}, {dtype}, {layout}, {packing}"


def summary_rows(series: Json) -> list[tuple[str, Json]]:
    """Each workload by its name, and if there are several, the series itself for their mean."""
    rows = [(workload["name"], workload) for workload in series["workloads"]]
    return [*rows, ("geometric mean", series)] if len(rows) > 1 else rows
