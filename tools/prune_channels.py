"""Chooses the channels that `lite` can best do without, and lets the others stand in for them."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from dermseg.networks.lite import Lite
from dermseg.networks.pruning import WideLayer, wide_layers

BLOCK = 16  # ONNX Runtime pads the channels to a multiple of this.
NARROWEST = 32
PROBE_ERROR = 0.02  # the share of its output's variance that a layer loses while its effect on the masks is measured


def divergence(logits: Tensor, target: Tensor) -> Tensor:
    wanted = target.sigmoid()
    return F.binary_cross_entropy_with_logits(logits, wanted) - F.binary_cross_entropy_with_logits(target, wanted)


class Moments:
    """The mean and covariance of the channels that enter a module, over a sample of the pixels."""

    def __init__(self, module: Any) -> None:
        self.count, self.pixels, self.sums, self.products = 0, 0, torch.zeros(()), torch.zeros(())
        self.hook = module.register_forward_pre_hook(lambda _, inputs: self.add(inputs[0]))

    def add(self, features: Tensor) -> None:
        self.pixels = features[0, 0].numel()
        rows = features.permute(0, 2, 3, 1).flatten(0, 2)[:: self.pixels // 100 | 1].double()
        self.count += len(rows)
        self.sums, self.products = self.sums + rows.sum(0), self.products + rows.T @ rows

    @property
    def mean(self) -> Tensor:
        return self.sums / self.count

    @property
    def covariance(self) -> Tensor:
        exact = self.products / self.count - self.mean.outer(self.mean)
        ridge = 1e-4 if self.pixels == 1 else 1e-6  # A photo gives just one mean, so those are known less well.
        return exact + ridge * exact.diag().mean() * torch.eye(len(exact))


def moments_of(network: Lite, modules: Sequence[Any], draw: Callable[[], Tensor], batches: int) -> dict[Any, Moments]:
    moments = {module: Moments(module) for module in modules}
    for _ in range(batches):
        network(draw())
    for one in moments.values():
        one.hook.remove()
    return moments


class Ranking:
    """A layer's channels, in the order in which the rest can best make up for them."""

    def __init__(self, layer: WideLayer, moments: dict[Any, Moments]) -> None:
        self.moments = [moments[reader] for reader in layer.readers]
        covariance, scale = self.moments[0].covariance, layer.norm.weight / (layer.norm.running_var + 1e-5).sqrt()
        weights, inverse = (layer.reader.weight.flatten(1) * scale[:, None]).double(), covariance.inverse()
        variance = (weights @ covariance @ weights.T).trace()
        self.order: list[int] = []
        self.errors = [0.0]  # the share of the output's variance that is lost when 0, 1, 2... channels have gone
        for _ in range(len(covariance)):
            losses = weights.square().sum(0) / inverse.diag().clamp_min(1e-30)
            losses[self.order] = torch.inf
            gone = int(losses.argmin())
            self.order.append(gone)
            self.errors.append(self.errors[-1] + float(losses[gone] / variance))
            stand_ins = inverse[gone] / inverse[gone, gone]
            weights, inverse = weights - weights[:, gone].outer(stand_ins), inverse - inverse[:, gone].outer(stand_ins)

    def error_at(self, width: int) -> float:
        return self.errors[max(0, len(self.order) - width)]

    def narrow(self, layer: WideLayer, width: int) -> Tensor:
        """Refits the layer's readers by least squares. Returns the channels that stay."""
        kept = torch.tensor(sorted(self.order[-width:]))
        for reader, moments in zip(layer.readers, self.moments, strict=True):
            weights, covariance = reader.weight.flatten(1).double(), moments.covariance
            fitted = torch.zeros_like(weights)
            fitted[:, kept] = torch.linalg.solve(covariance[kept][:, kept], covariance[kept] @ weights.T).T
            reader.weight.copy_(fitted[..., None, None])
            shift = (weights - fitted) @ moments.mean
            if reader is layer.reader:
                layer.norm.running_mean.sub_(shift)
            else:
                reader.bias.add_(shift)
        layer.keep(kept)
        return kept


def channel_cost(layer: WideLayer, pixels: int) -> int:
    """In multiply-adds. The constants stand for the steps that wait on memory, as ONNX Runtime's profile has them."""
    taken, given = layer.makers[0].in_channels, layer.reader.out_channels
    if len(layer.makers) == 2:
        return pixels * (taken + given + 10)
    depthwise = layer.makers[2]
    gate = 45 * pixels + 20 * layer.mean_reader.out_channels if layer.mean_reader else 0
    return pixels * (taken * depthwise.stride[0] ** 2 + given + 45 + depthwise.kernel_size[0] ** 2) + gate


@torch.no_grad()
def narrowed(network: Lite, draw: Callable[[], Tensor], batches: int, saving: float) -> tuple[Lite, list[Tensor]]:
    """A copy whose wide layers cost `saving` less, and the channels that each has kept."""
    layers = wide_layers(network)
    moments = moments_of(network, [reader for layer in layers for reader in layer.readers], draw, batches)
    rankings = [Ranking(layer, moments) for layer in layers]
    costs = [channel_cost(layer, moments[layer.reader].pixels) for layer in layers]
    probes = [(photos, network(photos)) for photos in (draw() for _ in range(1 + batches // 20))]

    def sensitivity(at: int) -> float:
        """How much the masks change for each unit of error in this layer's output."""
        width = 1 + sum(error >= PROBE_ERROR for error in rankings[at].errors[1:])
        trial = copy.deepcopy(network)
        rankings[at].narrow(wide_layers(trial)[at], width)
        harm = sum(float(divergence(trial(photos), logits)) for photos, logits in probes)
        return harm / max(rankings[at].error_at(width), 1e-9)

    def price(at: int) -> float:
        """The harm of taking one more block from this layer, over the time that it saves."""
        added = rankings[at].error_at(widths[at] - BLOCK) - rankings[at].error_at(widths[at])
        return sensitivities[at] * added / costs[at]

    def total() -> int:
        return sum(cost * width for cost, width in zip(costs, widths, strict=True))

    sensitivities = [sensitivity(at) for at in range(len(layers))]
    widths = [-(-len(ranking.order) // BLOCK) * BLOCK for ranking in rankings]
    goal = (1 - saving) * total()
    while total() > goal:
        widths[min((at for at, width in enumerate(widths) if width > NARROWEST), key=price)] -= BLOCK
    narrow = copy.deepcopy(network)
    kept = [one.narrow(layer, width) for one, layer, width in zip(rankings, wide_layers(narrow), widths, strict=True)]
    return narrow, kept
