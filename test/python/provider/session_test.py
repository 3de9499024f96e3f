"""The provider in a session: its options, errors, log and threads."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from sketches import RUNTIME, Sketch, assert_close, on_convoy, on_cpu, open_session

import convoy
import convoy.onnxruntime

SKETCH = Sketch()
IMAGE = SKETCH.input(SKETCH.noise(1, 16, 24, 24), [None] * 4)
MODEL = SKETCH.model(SKETCH.Softplus(SKETCH.layer(SKETCH.Relu(SKETCH.layer(IMAGE, 16, 32)), 32, 16)))


def run_python(code, folder, **variables):
    onnx.save(MODEL, folder / "model.onnx")
    prelude = "import numpy, onnxruntime, convoy.onnxruntime\nimage = numpy.ones((1, 16, 24, 24), 'f')\n"
    environment = os.environ | {"CONVOY_CACHE_DIR": str(folder)} | variables
    done = subprocess.run(
        [sys.executable, "-c", prelude + code],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done


TWO_LINES = """
options = onnxruntime.SessionOptions()
convoy.onnxruntime.enable(options)
onnxruntime.InferenceSession("model.onnx", options).run(None, {"x0": image})
print(*map(convoy.stats().get, ["calls", "searches", "db_hits"]))
"""


def test_a_second_process_searches_nothing(tmp_path):
    first, second = (run_python(TWO_LINES, tmp_path) for _ in range(2))
    calls, searches, _ = map(int, first.stdout.split())
    assert calls == 2 and searches > 0 and "convoy" not in first.stderr
    calls, searches, hits = map(int, second.stdout.split())
    assert (calls, searches) == (2, 0) and hits >= 2


def test_the_environment_works_as_everywhere(tmp_path):
    done = run_python(
        TWO_LINES, tmp_path, CONVOY_FIND_MODE="fast", CONVOY_LOG="INFO", CONVOY_LOG_COMMANDS="1"
    )
    assert done.stdout.split() == ["2", "0", "0"]
    assert "convoy: 3 of 4 nodes are taken, in 1 region\n" in done.stderr
    assert "MIOpenDriver conv" in done.stderr


def test_the_library_can_be_registered_by_hand(tmp_path):
    code = """
onnxruntime.register_execution_provider_library("any name", convoy.onnxruntime.get_library_path())
devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name in convoy.onnxruntime.get_ep_names()]
options = onnxruntime.SessionOptions()
options.add_provider_for_devices(devices, {"find_mode": "FAST-HYBRID"})
session = onnxruntime.InferenceSession("model.onnx", options)
session.run(None, {"x0": image})
print(session.get_providers()[0], convoy.stats()["calls"])
convoy.onnxruntime.enable(onnxruntime.SessionOptions())
del session, options, devices
onnxruntime.unregister_execution_provider_library("any name")
print(convoy.stats()["calls"])
"""
    assert run_python(code, tmp_path).stdout.split() == [convoy.onnxruntime.get_ep_name(), "2", "2"]


def test_the_example_in_c_runs_on_it(request, tmp_path):
    if not (example := request.config.getoption("--onnxruntime-example")):
        pytest.skip("scripts/test-onnxruntime builds it")
    sketch = Sketch()
    x = sketch.input(np.ones((1, 3, 16, 16), np.float32))
    onnx.save(model := sketch.model(sketch.Relu(sketch.layer(x, 3, 8))), tmp_path / "model.onnx")
    words = [example, convoy.onnxruntime.get_library_path(), tmp_path / "model.onnx"]
    # The runtime's copy of cpuinfo never frees two of its tables. Any other leak fails the run.
    (tmp_path / "leaks").write_text("leak:cpuinfo_x86_linux_init\n")
    environment = os.environ | {"CONVOY_LOG": "info", "LSAN_OPTIONS": f"suppressions={tmp_path / 'leaks'}"}
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "2 of 2 nodes are taken" in done.stderr, done.stderr
    assert float(done.stdout) == pytest.approx(on_cpu(model).run(None, sketch.feed)[0].sum(), 1e-5)


@pytest.mark.skipif(RUNTIME < (1, 25, 1), reason="this runtime cannot name a plug-in in providers=")
def test_it_can_be_named_among_the_providers(counted):
    on_convoy(MODEL, whole=False)
    providers = [(convoy.onnxruntime.get_ep_name(), {"find_mode": "fast"}), "CPUExecutionProvider"]
    onnxruntime.InferenceSession(MODEL.SerializeToString(), providers=providers).run(None, SKETCH.feed)
    assert counted("calls") == 2


def test_the_package_does_not_need_the_runtime(tmp_path):
    code = "import sys; sys.modules['onnxruntime'] = None; import convoy.onnxruntime as p; print(p.get_library_path())"
    assert Path(subprocess.check_output([sys.executable, "-c", code], text=True).strip()).is_file()


def test_options_choose_the_mode_and_the_find_db(tmp_path, counted):
    session = on_convoy(
        MODEL, whole=False, find_mode="normal", user_db=tmp_path / "own.db", allow_winograd=False
    )
    session.run(None, SKETCH.feed)
    assert counted("searches") >= 2 and (tmp_path / "own.db").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"find_mode": "quick"}, 'find_mode is "quick", but must be one of normal, fast'),
        ({"findmode": "fast"}, 'no provider option called "findmode"'),
        ({"threads": 0}, "threads .* a positive number"),
        ({"deterministic": "maybe"}, "deterministic"),
        ({"solvers": "cpu.nothing"}, "cpu.nothing"),
    ],
)
def test_a_bad_option_is_an_error_at_once(options, message):
    with pytest.raises(convoy.InvalidError, match=message):
        convoy.onnxruntime.enable(onnxruntime.SessionOptions(), **options)


def test_weights_that_the_session_is_given_replace_the_models():
    name, weights = MODEL.graph.initializer[0].name, SKETCH.noise(32, 16, 3, 3)
    other = onnx.ModelProto.FromString(MODEL.SerializeToString())
    other.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weights, name))
    options, given = onnxruntime.SessionOptions(), onnxruntime.OrtValue.ortvalue_from_numpy(weights)
    options.add_initializer(name, given)
    results = on_convoy(MODEL, whole=False, options=options).run(None, SKETCH.feed)
    assert_close(results, on_cpu(other).run(None, SKETCH.feed))


def test_an_error_in_a_call_has_convoys_message_and_harms_nothing():
    options = onnxruntime.SessionOptions()
    convoy.onnxruntime.enable(options, find_mode="fast")
    session = onnxruntime.InferenceSession(MODEL.SerializeToString(), options)
    with pytest.raises(
        Exception, match=r'Convoy: node \d+ "v\d+" \(convolution\): x has the shape \(1, 5, 8, 8\)'
    ):
        session.run(None, {IMAGE: SKETCH.noise(1, 5, 8, 8)})
    assert_close(session.run(None, SKETCH.feed), on_cpu(MODEL).run(None, SKETCH.feed))
    assert session.get_providers()[0] == convoy.onnxruntime.get_ep_name()


def test_saving_a_session_is_refused_clearly(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    with pytest.raises(convoy.InvalidError, match="cannot be saved"):
        convoy.onnxruntime.enable(options)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", str(tmp_path / "saved.onnx"))
    with pytest.raises(Exception, match="cannot be saved as a context model"):
        on_convoy(MODEL, whole=False, options=options)


def test_messages_go_to_the_sessions_log(capfd):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 1
    on_convoy(MODEL, whole=False, options=options)
    lines = [
        line
        for line in capfd.readouterr().err.splitlines()
        if "is left: graphs have no such operation" in line
    ]
    assert lines and "[I:onnxruntime" in lines[0]


@pytest.mark.parametrize("threads", [1, 2])
def test_it_uses_the_sessions_threads_and_starts_none(threads, capfd, tmp_path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = on_convoy(
        MODEL,
        whole=False,
        options=options,
        find_mode="normal",
        cache_dir=tmp_path,
        log_level="info",
        solvers="-cpu.im2col",
    )
    before = set(os.listdir("/proc/self/task"))
    session.run(None, SKETCH.feed)
    assert set(os.listdir("/proc/self/task")) <= before
    assert f"plans are for {min(threads, len(os.sched_getaffinity(0)))} of the" in capfd.readouterr().err


def test_concurrent_calls_at_more_shapes_than_are_kept():
    session, plain = on_convoy(MODEL, whole=False), on_cpu(MODEL)
    feeds = [{IMAGE: SKETCH.noise(1, 16, 3 + size % 10, 3 + size // 10)} for size in range(100)] * 3
    with ThreadPoolExecutor(6) as pool:
        for feed, results in zip(feeds, pool.map(lambda feed: session.run(None, feed), feeds), strict=True):
            assert_close(results, plain.run(None, feed))


def test_options_serve_several_sessions_with_or_without_an_arena(counted):
    options = onnxruntime.SessionOptions()
    convoy.onnxruntime.enable(options, find_mode="fast")
    for options.enable_cpu_mem_arena in (True, False):
        assert_close(
            open_session(MODEL, options).run(None, SKETCH.feed), on_cpu(MODEL).run(None, SKETCH.feed)
        )
    assert counted("calls") == 4
