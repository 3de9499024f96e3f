"""The figures that follow from the layers' times. doc/internals/benchmarking.md defines them.

A speed is the rival's time over the subject's. A figure that lacks one of its terms is None.
"""

import math
import statistics

from words import SIDES, Json

_PASSES = ("forward", "backward-data", "backward-filter")
_SIGNIFICANT_SHARE = 0.01


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def _geometric_mean(speeds: list[float | None]) -> float | None:
    return statistics.geometric_mean(known) if (known := list(filter(None, speeds))) else None


def _total_ms(layers: list[Json], side: str) -> float | None:
    times = [layer["calls"] * layer[side]["ms"] for layer in layers if layer[side]["ms"] is not None]
    return sum(times) if times else None


def _ratio_of_sums(layers: list[Json]) -> float | None:
    return _ratio(_total_ms(layers, "rival"), _total_ms(layers, "subject"))


def _opposed(layers: list[Json]) -> list[Json]:
    return [layer for layer in layers if layer["speed"] is not None]


def _peak_share(flops: float, ms: float | None, series: Json) -> float | None:
    return _ratio(_ratio(flops / 1e6, series["peak_gflops"]), ms)


def _score_layer(layer: Json, series: Json) -> None:
    layer["speed"] = _ratio_of_sums([layer])
    memory_ms = _ratio(1e3 * layer["bytes"], series["bytes_per_second"])
    for side in (layer[name] for name in SIDES):
        side["peak_share"] = _peak_share(layer["flops"], side["ms"], series)
        memory_share = _ratio(memory_ms, side["ms"])
        side["roofline_share"] = memory_share and max(memory_share, side["peak_share"] or 0)


def _sum(layers: list[Json], series: Json, each_line: bool) -> Json:
    """Leaves out the layers that the rival did not run, unless that is all of them."""
    opposed = _opposed(layers)
    score: Json = {"speed": _ratio_of_sums(opposed)}
    if each_line and opposed:
        calls = sum(layer["calls"] for layer in opposed)
        score["speed"] = math.prod(layer["speed"] ** (layer["calls"] / calls) for layer in opposed)
    summed = opposed or layers
    flops = sum(layer["calls"] * layer["flops"] for layer in summed)
    for side in SIDES:
        ms, workspace = _total_ms(summed, side), max(layer[side]["workspace"] for layer in summed)
        score[side] = {"ms": ms, "peak_share": _peak_share(flops, ms, series), "workspace": workspace}
    return score | {"unopposed": len(layers) - len(opposed)}


def _score_workload(workload: Json, series: Json, each_line: bool) -> None:
    for layer in workload["layers"]:
        _score_layer(layer, series)
    workload |= _sum(workload["layers"], series, each_line)
    passes = {name: [layer for layer in workload["layers"] if layer["pass"] == name] for name in _PASSES}
    workload["passes"] = {name: _sum(layers, series, each_line) for name, layers in passes.items() if layers}


def _score_series(series: Json) -> None:
    workloads = series["workloads"]
    series["speed"] = _geometric_mean([workload["speed"] for workload in workloads])
    series["passes"] = {}
    for name in _PASSES:
        if speed := _geometric_mean(
            [each["passes"][name]["speed"] for each in workloads if name in each["passes"]]
        ):
            series["passes"][name] = {"speed": speed}
    layers = [(workload, layer) for workload in workloads for layer in _opposed(workload["layers"])]
    series["depthwise_speed"] = _ratio_of_sums([layer for _, layer in layers if layer["depthwise"]])
    significant = [
        {"workload": workload["name"], "layer": layer["layer"], "speed": layer["speed"]}
        for workload, layer in layers
        if any(
            layer["calls"] * layer[side]["ms"] >= _SIGNIFICANT_SHARE * workload[side]["ms"] for side in SIDES
        )
    ]
    if significant:
        series["worst"] = min(significant, key=lambda layer: layer["speed"])


def _add_thread_gain(score: Json, on_fewer: Json) -> None:
    """A ratio of gains is a ratio of speeds: (s1 / sN) / (r1 / rN) = (rN / sN) / (r1 / s1)."""
    score["thread_gain"] = _ratio(score["speed"], on_fewer.get("speed"))
    for name, part in score.get("passes", {}).items():
        _add_thread_gain(part, on_fewer["passes"].get(name, {}))
    for workloads in zip(score.get("workloads", []), on_fewer.get("workloads", []), strict=True):
        _add_thread_gain(*workloads)


def add_figures(results: Json, each_line: bool) -> None:
    """Completes what convoy-bench-layers has measured."""
    results["each_line"] = each_line
    for series in results["series"]:
        for workload in series["workloads"]:
            _score_workload(workload, series, each_line)
        _score_series(series)
    for series in results["series"][1:]:
        _add_thread_gain(series, results["series"][0])
