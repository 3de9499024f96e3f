"""Real ONNX models, for ONNX Runtime with Convoy's provider and without. Some are downloaded."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import skimage
import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from torch import nn

import convoy.onnxruntime

Feed = dict[str, Any]
Case = tuple[Path, Iterator[Feed]]


def open_session(path: Path, with_convoy: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    if with_convoy:
        convoy.onnxruntime.enable(options)
    return onnxruntime.InferenceSession(path, options, enable_fallback=False)


def export(model: nn.Module, images: torch.Tensor, folder: Path) -> Path:
    """With fixed shapes."""
    path = folder / "model.onnx"
    torch.onnx.export(model.eval(), (images,), path, input_names=["x"], opset_version=20, dynamo=False)
    return path


def photographs(size: int) -> list[torch.Tensor]:
    """Of scikit-image, each as a batch of one."""
    pictures = [getattr(skimage.data, name)() for name in ("astronaut", "chelsea", "coffee", "rocket")]
    batches = [torch.from_numpy(each).permute(2, 0, 1)[None] / 64 - 1.8 for each in pictures]
    return [nn.functional.interpolate(each, size, mode="area").contiguous() for each in batches]


def voice(folder: Path) -> Case:
    """Each sentence has another length, and with these scales no noise is drawn."""
    path = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    random = np.random.default_rng(0)

    def sentence(length: int) -> Feed:
        phonemes = np.zeros((1, length), np.int64)
        phonemes[0, ::2] = random.integers(14, 38, (length + 1) // 2)  # with a blank after each
        return {
            "input": phonemes,
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1, 0], np.float32),
        }

    return Path(path), map(sentence, itertools.cycle(random.permutation(np.arange(60, 240))))


def detector(folder: Path) -> Case:
    """With its anchors and its suppression of overlaps, and random weights."""
    torch.manual_seed(0)
    model = torchvision.models.detection.retinanet_resnet50_fpn(
        weights_backbone=None, min_size=416, score_thresh=0.012, detections_per_img=20
    )
    images = photographs(416)
    normalized = model.eval().transform(torch.cat(images))[0].tensors
    torch.optim.swa_utils.update_bn([normalized], model.backbone)
    with torch.no_grad():  # so that it finds something, with scores that do not saturate and tie
        head = model.head.classification_head
        logits = head(list(model.backbone(normalized).values())) - head.cls_logits.bias[0]
        head.cls_logits.weight *= 6 / logits.max()
    return export(model, images[0], folder), itertools.cycle({"x": each.numpy()} for each in images)


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def quantized(folder: Path, **how: Any) -> Case:
    images = photographs(224)
    path = export(timm.create_model("resnet50.a1_in1k", pretrained=True), images[0], folder)
    feeds = [{"x": each.numpy()} for each in images]
    quantization.quantize_static(path, folder / "quantized.onnx", Calibration(feeds), **how)
    return folder / "quantized.onnx", itertools.cycle(feeds)


def signed(folder: Path) -> Case:
    """ResNet-50 as ONNX Runtime's tool quantises it by default."""
    return quantized(folder)


def unsigned(folder: Path) -> Case:
    """And in the form that is fastest for its own x86 kernels."""
    return quantized(
        folder, activation_type=quantization.QuantType.QUInt8, per_channel=True, reduce_range=True
    )


def transformer(folder: Path) -> Case:
    """Its one convolution cuts the image into patches."""
    torch.manual_seed(0)
    images = photographs(224)
    path = export(timm.create_model("vit_small_patch16_224"), images[0], folder)
    return path, itertools.cycle({"x": each.numpy()} for each in images)


CASES: dict[str, Callable[[Path], Case]] = {
    each.__name__: each for each in (voice, detector, signed, unsigned, transformer)
}
