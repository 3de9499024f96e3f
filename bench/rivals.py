"""ONNX Runtime and OpenVINO at their best on a CPU, for the same model as an ONNX file."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import onnxruntime
import openvino
import torch
from torch import nn


def _in_onnxruntime(path: Path, images: torch.Tensor) -> Callable[[], torch.Tensor]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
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
    """Both get fixed shapes. ONNX Runtime has only f32, and OpenVINO bf16 only where the processor does."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        torch.onnx.export(model.eval(), (images,), path, opset_version=20, dynamo=False)
        rivals = {"openvino": _in_openvino(path, images, precision)}
        return rivals | ({"onnxruntime": _in_onnxruntime(path, images)} if precision == "f32" else {})
