"""What bench/report derives from measurements with round numbers."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import ROOT


def layer(name, calls, times, direction="forward", depthwise=False):
    """`times` are in ms: the subject's and the rival's on one thread, then on two."""
    common = {
        "layer": name,
        "pass": direction,
        "calls": calls,
        "depthwise": depthwise,
        "flops": 1e8,
        "bytes": 1e6,
    }
    sides = [{"ms": ms, "method": "a method", "workspace": 2048} for ms in times]
    return [common | {"subject": subject, "rival": rival} for subject, rival in (sides[:2], sides[2:])]


def measurements(workloads, bytes_per_second=None, **fields):
    series = [
        {
            "threads": threads,
            "peak_gflops": 100 * threads,
            "bytes_per_second": bytes_per_second,
            "workloads": [
                {"name": name, "layers": [each[threads - 1] for each in layers]}
                for name, layers in workloads.items()
            ],
        }
        for threads in (1, 2)
    ]
    return {
        "device": "cpu",
        "processor": "A processor",
        "subject": {"name": "Ours", "version": "1.2.3"},
        "rival": {"name": "Theirs", "version": "4.5.6"},
        "pass": "all",
        "dtype": "f32",
        "layout": "nhwc",
        "tf32": False,
        "time_packing": False,
        "sweep": False,
        "batch_factor": 1,
        "settings": {},
        "failures": 0,
        "warnings": [],
        "series": series,
    } | fields


def report(measured, *options, status=0):
    """A shell plays the program that measures."""
    command = [sys.executable, ROOT / "bench/report", "sh", "-c", f"cat; exit {status}", *options]
    return subprocess.run(command, input=json.dumps(measured), capture_output=True, text=True, check=False)


def series_of(workloads, *options, **fields):
    return json.loads(report(measurements(workloads, **fields), "--json", *options).stdout)["series"]


def draw(workloads, folder):
    assert report(measurements(workloads), "--chart", folder / "chart.svg").returncode == 0
    return ElementTree.parse(folder / "chart.svg").getroot()


def test_a_workload_is_the_sum_over_its_calls():
    workloads = {"a": [layer("x", 3, (1, 16, 1, 1)), layer("y", 1, (22, 22, 1, 1), "backward-data")]}
    whole = series_of(workloads)[0]["workloads"][0]
    assert (whole["subject"]["ms"], whole["speed"], whole["subject"]["peak_share"]) == (25, 70 / 25, 4 / 25)
    assert whole["passes"]["forward"]["speed"] == 16
    assert "backward-filter" not in whole["passes"]
    assert series_of(workloads, "--each-line")[0]["workloads"][0]["speed"] == pytest.approx(8, abs=1e-12)


def test_workloads_weigh_the_same_in_the_mean():
    large, small = layer("x", 9, (100, 800, 100, 400)), layer("y", 1, (2, 1, 1, 1), "backward-data")
    one, two = series_of({"large": [large], "small": [small]})
    assert [one["speed"], one["passes"]["forward"]["speed"]] == pytest.approx([2, 8], abs=1e-12)
    gains = [score["thread_gain"] for score in (*two["workloads"], two)]
    assert gains == pytest.approx([0.5, 2, 1], abs=1e-12)


def test_the_worst_layer_takes_a_hundredth_of_its_workload():
    layers = [
        layer("x", 1, (1000, 2000, 1000, 2000)),
        layer("y", 4, (3, 2, 2, 1)),
        layer("z", 1, (9, 1, 9, 1)),
    ]
    assert [series["worst"]["layer"] for series in series_of({"a": layers})] == ["y", "x"]


def test_a_layer_without_a_rival_is_in_no_speed():
    layers = [layer("x", 2, (50, None, 1, 1), depthwise=True), layer("y", 1, (2, 6, 1, 1), depthwise=True)]
    workloads = {"none": layers[:1], "some": layers}
    series = series_of(workloads)[0]
    none, some = series["workloads"]
    assert (none["speed"], none["subject"]["ms"], none["rival"]["ms"]) == (None, 100, None)
    assert (some["unopposed"], some["subject"]["ms"]) == (1, 2)
    assert [series["speed"], series["depthwise_speed"]] == pytest.approx([3, 3], abs=1e-12)
    assert series["worst"]["layer"] == "y"
    assert "in no speed: 2 layers" in report(measurements(workloads)).stdout


@pytest.mark.parametrize(("bytes_per_second", "share"), [(None, None), (1e12, 0.25), (5e8, 0.5)])
def test_the_roofline_is_the_tighter_limit(bytes_per_second, share):
    series = series_of({"a": [layer("x", 1, (4, 1, 1, 1))]}, bytes_per_second=bytes_per_second)[0]
    assert series["workloads"][0]["layers"][0]["subject"]["roofline_share"] == share


def test_a_sweep_holds_each_layer_to_its_own_bar():
    layers = [layer("x", 1, (10, 6, 1, 1)), layer("y", 1, (10, 8, 1, 1)), layer("z", 1, (5, None, 1, None))]
    text = report(measurements({"a": layers}, 1e12, sweep=True)).stdout
    assert "On 1 thread, 2 of 3 are under" in text
    assert "On 2 threads, 0 of 3 are under" in text


@pytest.mark.parametrize("speed", [0.1, 1, 2.75, 300])
def test_bars_are_to_the_scale_of_the_line_at_one(speed, tmp_path):
    last = {each.get("class"): each for each in draw({"a": [layer("x", 1, (1, speed, 1, 1))]}, tmp_path)}
    left, bar = (float(last["series0"].get(key)) for key in ("x", "width"))
    unit = float(last["par"].get("d")[1:].split()[0]) - left
    assert abs(bar / speed - unit) < 1
    assert left + max(bar, unit) < float(last["card"].get("width"))


def test_the_chart_says_what_was_measured(tmp_path):
    chart = draw({"<a&b>": [layer("x", 1, (1, 8, 1, 1))], "c": [layer("y", 1, (2, 1, 1, 1))]}, tmp_path)
    assert {each.text for each in chart} >= {
        *("<a&b>", "geometric mean", "8.00", "0.50", "2.00", "1 thread", "2 threads"),
        "Ours 1.2.3 and Theirs 4.5.6 on A processor",
    }


def test_a_chart_replaces_only_a_chart_and_only_after_success(tmp_path):
    measured, file = measurements({"a": [layer("x", 1, (1, 1, 1, 1))]}), tmp_path / "file"
    for contents, status, words in [
        ("MIOpenDriver conv", 0, "is not a chart"),
        ("<svg />", 1, "no chart is drawn"),
    ]:
        file.write_text(contents)
        run = report(measured, "--chart", file, status=status)
        assert run.returncode != 0
        assert words in run.stderr
        assert file.read_text() == contents
    assert "could not write" in report(measured, "--chart", tmp_path / "absent/chart.svg").stderr
