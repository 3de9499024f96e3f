"""Times what Winograd's guard costs on data other than noise. doc/benchmarks.md has the results."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator

import skimage.data
import timm
import torch
from torch import Tensor, nn

from native import PASSES, Build, Layer, Run

MODELS = ["resnet18.a1_in1k", "resnet50.a1_in1k", "vgg16.tv_in1k"]
PHOTOS = ["astronaut", "chelsea", "coffee", "rocket"]  # which come with scikit-image
SIDE = 224


def photos(batch: int) -> Tensor:
    """Crops at random places, normalised as for ImageNet."""
    crops = []
    for i in range(batch):
        photo = torch.from_numpy(getattr(skimage.data, PHOTOS[i % len(PHOTOS)])()).permute(2, 0, 1) / 255
        top, left = (int(torch.randint(size - SIDE, ())) for size in photo.shape[1:])
        crops.append(photo[:, top : top + SIDE, left : left + SIDE])
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]
    normalised: Tensor = (torch.stack(crops) - mean) / deviation
    return normalised


def layers_of(name: str, batch: int) -> list[Layer]:
    """The convolutions of a pretrained network, with the tensors that they meet in one step on photos."""
    torch.manual_seed(0)
    images = photos(batch).requires_grad_()
    model = timm.create_model(name, pretrained=True).eval()
    names = {module: name for name, module in model.named_modules() if isinstance(module, nn.Conv2d)}
    layers: list[Layer] = []

    def copy(tensor: Tensor) -> Tensor:
        return tensor.detach().clone(memory_format=torch.channels_last)

    def note(module: nn.Conv2d, inputs: tuple[Tensor], y: Tensor) -> None:
        x, w = copy(inputs[0]), copy(module.weight)
        y.register_hook(lambda dy: layers.insert(0, Layer(names[module], module, x, w, copy(dy))))

    for module in names:
        module.register_forward_hook(note)
    scores = model(images)
    nn.functional.cross_entropy(scores, torch.randint(scores.shape[1], (batch,))).backward()
    return layers


def race(runs: list[Run], seconds: float) -> list[float]:
    """Median times, from turns in which each is called once."""
    times: list[list[float]] = [[] for _ in runs]
    end = time.perf_counter() + seconds
    while len(times[0]) < 5 or time.perf_counter() < end:
        for run, own in zip(runs, times, strict=True):
            start = time.perf_counter()
            run.call()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def time_activations(args: argparse.Namespace) -> None:
    builds = [Build(path, args.threads) for path in (args.library, args.against_library)]
    ratios = []
    for name in args.models:
        totals = torch.zeros(len(PASSES), len(builds))
        for layer in layers_of(name, args.batch):
            for direction, label in enumerate(PASSES):
                runs = [build.prepare(layer, direction) for build in builds]
                times = race(runs, args.seconds)
                totals[direction] += torch.tensor(times)
                if args.layers:
                    sides = (
                        f"{1e3 * own:8.2f} ms {run.solver:28}" for own, run in zip(times, runs, strict=True)
                    )
                    print(f"  {layer.name:24} {label:16}", *sides, f"{times[0] / times[1]:.2f}")
        forward, steps = totals[0], totals.sum(0)
        ratios.append((float(forward[0] / forward[1]), float(steps[0] / steps[1])))
        print(f"{name:20} forward {ratios[-1][0]:.3f}, three passes {ratios[-1][1]:.3f}", flush=True)
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print(f"{'geometric mean':20} forward {means[0]:.3f}, three passes {means[1]:.3f}")


def pixels(tensor: Tensor, share: float) -> Tensor:
    return torch.rand_like(tensor[:, :1]) < share


def late(tensor: Tensor) -> Tensor:
    """NaN at the last pixel alone, which a solver finds once it has done nearly all its work."""
    tensor[-1, :, -1, -1] = torch.nan
    return tensor


# Each spoils a tensor of noise.
HARD_DATA: dict[str, Callable[[Tensor], Tensor]] = {
    "whole numbers": lambda tensor: (tensor * 50).round(),
    "NaN in 10% of the pixels": lambda tensor: tensor.masked_fill(pixels(tensor, 0.1), torch.nan),
    "NaN in 0.3% of the pixels": lambda tensor: tensor.masked_fill(pixels(tensor, 0.003), torch.nan),
    "NaN in the last pixel": late,
    "1e9 in 3% of the pixels": lambda tensor: tensor.masked_fill(pixels(tensor, 0.03), 1e9),
    "zeros in 90% of the pixels": lambda tensor: tensor * pixels(tensor, 0.1),
    "zeros in 99.9% of the values": lambda tensor: tensor * (torch.rand_like(tensor) < 0.001),
    "pixels of 12 magnitudes": lambda tensor: tensor * 10 ** (12 * torch.rand_like(tensor[:, :1]) - 6),
}


def hard_layers(spoil: Callable[[Tensor], Tensor], batch: int) -> Iterator[Layer]:
    """The weights are whole numbers, so that x alone decides whether the sums must be exact."""
    for channels, side in [(32, 112), (64, 56), (128, 28), (256, 14), (512, 7)]:
        x, dy = (spoil(torch.randn(batch, channels, side, side)) for _ in range(2))
        w = (1000 * torch.randn(channels, channels, 3, 3)).round()
        tensors = (tensor.contiguous(memory_format=torch.channels_last) for tensor in (x, w, dy))
        yield Layer(f"{channels}x{side}x{side}", nn.Conv2d(channels, channels, 3, padding=1), *tensors)


def time_hard_data(args: argparse.Namespace) -> None:
    torch.manual_seed(0)
    builds = [Build(args.library, args.threads, allow_winograd) for allow_winograd in (True, False)]
    for kind, spoil in HARD_DATA.items():
        ratios: list[list[float]] = [[] for _ in PASSES]
        for layer in hard_layers(spoil, args.batch):
            for direction, own in enumerate(ratios):
                guarded, direct = race([build.prepare(layer, direction) for build in builds], args.seconds)
                own.append(guarded / direct)
        shown = [" ".join(f"{ratio:.2f}" for ratio in (own if args.layers else [max(own)])) for own in ratios]
        print(
            f"{kind:30}",
            ", ".join(f"{label} {text}" for label, text in zip(PASSES, shown, strict=True)),
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the libconvoy.so to time")
    parser.add_argument("models", nargs="*", default=MODELS, help="pretrained networks, by timm's names")
    rival = parser.add_mutually_exclusive_group(required=True)
    rival.add_argument("--against-library", help="time the networks' own tensors, beside this libconvoy.so")
    rival.add_argument(
        "--against-direct", action="store_true", help="time hard data, beside the direct solvers"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=0.1, help="the least that a layer is timed for")
    parser.add_argument("--layers", action="store_true", help="also print each layer")
    args = parser.parse_intermixed_args()
    (time_hard_data if args.against_direct else time_activations)(args)


if __name__ == "__main__":
    main()
