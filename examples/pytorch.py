"""Runs a small network on Convoy, and prints what that took. doc/python.md logs and tunes it."""

import json

import torch
from torch import nn

import convoy
import convoy.torch


def stage(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


model = nn.Sequential(
    stage(3, 32, 2),
    stage(32, 32, 1),
    stage(32, 64, 2),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(64, 10),
)
images, labels = torch.randn(4, 3, 64, 64), torch.arange(4)

convoy.torch.convert(model, fuse=True)

# Training reads the weights at every call.
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(3):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()

# Inference keeps the filters packed, and runs each stage as one convolution.
with torch.no_grad():
    logits = model.eval()(images)

print(json.dumps(convoy.stats(), indent=2))
