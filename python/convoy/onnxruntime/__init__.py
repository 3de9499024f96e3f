"""Convoy as an execution provider of ONNX Runtime 1.23.1 or later, which must be installed beside it."""

from convoy.onnxruntime._provider import enable, get_ep_name, get_ep_names, get_library_path

__all__ = ["enable", "get_ep_name", "get_ep_names", "get_library_path"]
