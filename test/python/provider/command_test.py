"""The command line on ONNX files."""

import collections
import json
import os
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import pytest
from random_test import random_model
from sketches import RUNTIME, Sketch, on_convoy

COMMAND = Path(sysconfig.get_path("scripts"), "convoy")


def command(*arguments, status=0, given=None):
    words = [COMMAND, *map(str, arguments)]
    process = subprocess.run(words, input=given, capture_output=True, text=True, timeout=300, check=False)
    assert process.returncode == status, process.stderr
    return process


def problems(*arguments, **keywords):
    found = json.loads(command("problems", "--json", *arguments, **keywords).stdout)["problems"]
    return collections.Counter({problem["command"]: problem["count"] for problem in found})


def shape_options(feed):
    return [
        f"--shape={name}={'x'.join(map(str, values.shape))}" for name, values in feed.items() if values.ndim
    ]


@pytest.fixture
def assert_lists_the_log(tmp_path, capfd, monkeypatch):
    def check(model, feed, exactly=True):
        onnx.save(model, tmp_path / "model.onnx")
        listed = problems(*shape_options(feed), tmp_path / "model.onnx")
        monkeypatch.setenv("CONVOY_LOG_COMMANDS", "1")
        on_convoy(model, whole=False).run(None, feed)
        logged = problems("-", given=capfd.readouterr().err)
        assert listed == logged if exactly else listed >= logged

    return check


def block(declared=("batch", 8, "height", "width")):
    sketch = Sketch()
    x = sketch.input(sketch.noise(2, 8, 12, 10), declared)
    y = sketch.Relu(sketch.layer(x, 8, 16, strides=[2, 2]))
    return sketch, sketch.Add(sketch.layer(y, 16, 16), y)


@pytest.fixture
def path(tmp_path):
    sketch, y = block()
    onnx.save(sketch.model(y), tmp_path / "block.onnx")
    return tmp_path / "block.onnx"


@pytest.mark.skipif(RUNTIME < (1, 32), reason="this runtime folds fewer batch norms than the command expects")
@pytest.mark.parametrize("seed", range(60))
def test_a_random_model_has_the_problems_that_the_provider_logs(seed, assert_lists_the_log):
    """With the shapes at hand, the command may list layers that the provider leaves for want of them."""
    model, feeds = random_model(seed)
    assert_lists_the_log(model, feeds[0], exactly=len(feeds) == 1)


def test_sizes_are_followed_through_nodes_that_are_left(assert_lists_the_log):
    sketch, y = block()
    sizes = sketch.Concat([2, 16], sketch.Mul(sketch.Shape(y, start=2), [3]), axis=0)
    y = sketch.Resize(sketch.Softmax(y, axis=1), "", "", sizes, mode="cubic")
    y = sketch.DepthToSpace(sketch.layer(y, 16, 16), blocksize=2)
    assert_lists_the_log(sketch.model(sketch.layer(y, 4, 8)), sketch.feed)


def test_sizes_are_followed_through_pytorchs_padding_and_expansion(assert_lists_the_log):
    sketch, y = block("fixed")
    ones = sketch.ConstantOfShape([4], value=onnx.numpy_helper.from_array(np.array([1])))
    pads = sketch.Concat([1, 2, 3, 0], sketch.Sub(ones, ones), axis=0)
    pads = sketch.Slice(sketch.Reshape(pads, [-1, 2]), [-1], [-(2**63) + 1], [0], [-1])
    y = sketch.Pad(y, sketch.Reshape(sketch.Transpose(pads, perm=[1, 0]), [-1]), mode="wrap")
    wanted = [2, -1, -1, -1]
    sizes = sketch.Where(sketch.Equal(wanted, sketch.Neg(ones)), ones, wanted)
    y = sketch.Concat(y, sketch.Expand(sketch.noise(1, 16, 1, 8), sizes), axis=2)
    assert_lists_the_log(sketch.model(sketch.layer(y, 16, 8)), sketch.feed)


def test_sizes_are_followed_through_clips_tiles_and_pools_that_are_left(assert_lists_the_log):
    sketch, y = block("fixed")
    y = sketch.Tile(y, sketch.Clip(sketch.Mod([7, 7, 5, 0], [3]), 1))
    y = sketch.AveragePool(
        y, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1, count_include_pad=1
    )
    assert_lists_the_log(sketch.model(sketch.layer(y, 16, 8)), sketch.feed)


def test_a_layer_that_only_a_branch_reads_is_listed(assert_lists_the_log):
    sketch, y = block()
    branch = onnx.helper.make_graph(
        [onnx.helper.make_node("Abs", [y], ["size"])], "branch", [], [onnx.ValueInfoProto(name="size")]
    )
    chosen = sketch.If(sketch.input(np.array(True)), then_branch=branch, else_branch=branch)
    assert_lists_the_log(sketch.model(chosen), sketch.feed)


def test_a_batch_norm_is_folded_as_the_runtime_does(assert_lists_the_log):
    sketch, y = block()
    y = sketch.Conv(y, sketch.noise(4, 16, 1, 1))
    y = sketch.BatchNormalization(y, *(sketch.noise(4) for _ in range(3)), np.ones(4, np.float32))
    assert_lists_the_log(sketch.model(sketch.Relu(y)), sketch.feed)


def test_a_tuned_model_is_not_searched_again(path, tmp_path, counted, monkeypatch):
    monkeypatch.setenv("CONVOY_SOLVERS", "-cpu.compiled")
    database = tmp_path / "tuned.sqlite"
    command("tune", "--threads=1", "--db", database, "--shape", "x0=2x8x12x10", path)
    on_convoy(path, find_mode="hybrid", user_db=database, threads=1).run(None, block()[0].feed)
    assert (counted("db_hits"), counted("searches")) == (2, 0)


@pytest.mark.parametrize("name", ["run", "find"])
def test_its_layers_are_planned(path, name):
    found = json.loads(command(name, "--json", "--find-mode=fast", "--shape=x0=1x8x9x9", path).stdout)
    assert [problem["y"] for problem in found["problems"]] == [[1, 16, 5, 5]] * 2
    assert all(problem["solver"] for problem in found["problems"])


@pytest.mark.parametrize("shape", ["2x8x12x10", "2X8X12X10", "2,8,12,10"])
def test_external_weights_and_any_spelling_give_the_same(path, shape):
    outer = path.with_name("Outer Weights.ONNX")
    onnx.save(onnx.load(path), outer, "protobuf", save_as_external_data=True, size_threshold=0)
    assert problems("--shape", f"x0={shape}", outer) == problems("--shape=x0=2x8x12x10", path)


@pytest.mark.parametrize(
    ("shapes", "status", "message"),
    [
        ([], 1, "--shape 'x0=?x8x?x?'"),
        (["x0=1x3x9x9"], 1, "as 1x3x9x9, but the model has ?x8x?x?"),
        (["x0=1x8x9x9", "images=1x8"], 1, '"images", which no .onnx file'),
        (["x0=1x8x9x9"] * 2, 2, "twice"),
        *(([text], 2, "must be like") for text in ("1x8x9x9", "x0=", "x0=1x-8", "x0=1x8x", f"x0={10**30}")),
    ],
)
def test_a_wrong_shape_is_named(path, shapes, status, message):
    assert message in command("problems", *(f"--shape={each}" for each in shapes), path, status=status).stderr


def shorten_weights(path):
    model = onnx.load(path)
    model.graph.initializer[0].raw_data = b"four"
    onnx.save(model, path)


def cut_external_weights(path):
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")
    os.truncate(path.with_name("weights"), 5000)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shorten_weights, "does not have the elements"),
        (cut_external_weights, "too short"),
        (lambda path: path.write_bytes(b""), "no ONNX model"),
        (lambda path: path.write_bytes(path.read_bytes()[:-500]), "cut short"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "no ONNX model"),
        (lambda path: os.truncate(path, 3 << 30), "2 GiB"),
        (lambda path: path.unlink(), "No such file"),
    ],
)
def test_a_bad_file_is_named_and_the_others_are_read(path, spoil, message):
    bad = path.with_name("bad.onnx")
    bad.write_bytes(path.read_bytes())
    spoil(bad)
    process = command("problems", "--json", "--shape=x0=1x8x9x9", bad, path, status=1)
    assert "bad.onnx" in process.stderr and message in process.stderr
    assert len(json.loads(process.stdout)["problems"]) == 2


def test_changed_bytes_end_in_a_list_or_a_message(tmp_path):
    sketch = Sketch()
    y = sketch.Pad(sketch.layer(sketch.input(sketch.noise(1, 1, 6, 6)), 1, 2, (1, 1)), [0, 0, 1, 1] * 2)
    y = sketch.Reshape(
        sketch.MaxPool(y, kernel_shape=[2, 2]), sketch.Shape(sketch.Slice(y, [1, 1], [8, 8], [2, 3]))
    )
    whole = sketch.model(sketch.layer(y, 2, 1, (1, 1))).SerializeToString()
    paths = []
    for place, value in np.ndindex(len(whole), 3):
        paths.append(tmp_path / f"{place}-{value}.onnx")
        paths[-1].write_bytes(whole[:place] + bytes([(0, 7, 127)[value]]) + whole[place + 1 :])
    assert problems(*paths, status=1)
