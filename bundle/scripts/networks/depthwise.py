"""Faster gradients for depthwise convolutions on the CPU.

oneDNN has vectorised backward kernels only for stride 1 (input gradient) and for 3x3 (weight gradient). Its general
kernels take half of a MobileNet's training step, so the other cases are put in terms of the vectorised ones.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight
from torch.overrides import TorchFunctionMode


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: torch.Tensor, weight: torch.Tensor, stride: int) -> torch.Tensor:
        ctx.save_for_backward(features, weight)
        ctx.stride = stride
        return F.conv2d(features, weight, None, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        features, weight = ctx.saved_tensors
        stride, channels, reach = ctx.stride, len(weight), weight.shape[-1] // 2
        spread = gradient
        if stride > 1:
            spread = torch.zeros_like(features)
            spread[..., ::stride, ::stride] = gradient
        of_features = F.conv2d(spread, weight.flip(2, 3), padding=reach, groups=channels)

        shape = (channels, 1, 3, 3)
        if reach == 1:
            return of_features, conv2d_weight(features, shape, gradient, stride, 1, 1, channels), None
        # Four overlapping 3x3 windows cover a 5x5 kernel.
        of_weight, padded = torch.empty_like(weight), F.pad(features, [2] * 4)
        height, width = features.shape[2:]
        for top, left in ((0, 0), (0, 2), (2, 0), (2, 2)):
            window = padded[..., top : top + height + 2, left : left + width + 2]
            window = window.contiguous(memory_format=torch.channels_last)
            part = conv2d_weight(window, shape, gradient, stride, 0, 1, channels)
            of_weight[..., top : top + 3, left : left + 3] = part
        return of_features, of_weight, None


class FastDepthwise(TorchFunctionMode):
    """While active, the depthwise layers that oneDNN is slow on get the gradients above."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.conv2d and len(args) == 7:
            features, weight, bias, stride, padding, dilation, groups = args
            kernel = weight.shape[-1]
            plain = bias is None and dilation == (1, 1) and padding == (kernel // 2,) * 2 and stride[0] == stride[1]
            if plain and groups == len(weight) == features.shape[1] and (kernel, stride[0]) in {(3, 2), (5, 1), (5, 2)}:
                return _Depthwise.apply(features, weight.to(features.dtype), stride[0])
        return func(*args, **(kwargs or {}))
