"""ONNX Runtime and OpenVINO at their best on a CPU, for the same model as an ONNX file."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import openvino
import torch
from onnx_models import export, open_session
from torch import nn


def _in_onnxruntime(path: Path, images: torch.Tensor, with_convoy: bool) -> Callable[[], torch.Tensor]:
    session = open_session(path, with_convoy)
    feed = {session.get_inputs()[0].name: images.numpy()}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


def _in_openvino(path: Path, images: torch.Tensor, precision: str) -> Callable[[], torch.Tensor]:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_HYPER_THREADING": True,  # or it leaves out virtual cores that the others use
        "ENABLE_CPU_PINNING": False,  # or the others would inherit that
        "INFERENCE_PRECISION_HINT": precision,
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda: torch.from_numpy(request.infer([images.numpy()], share_inputs=True, share_outputs=True)[0])


def prepare_rivals(
    model: nn.Module, images: torch.Tensor, precision: str
) -> dict[str, Callable[[], torch.Tensor]]:
    """ONNX Runtime runs alone and with the provider, in f32. OpenVINO has bf16 only where the processor does."""
    with tempfile.TemporaryDirectory() as folder:
        path = export(model, images, Path(folder))
        rivals = {"openvino": _in_openvino(path, images, precision)}
        for name in ("onnxruntime", "provider") if precision == "f32" else ():
            rivals[name] = _in_onnxruntime(path, images, with_convoy=name == "provider")
        return rivals
