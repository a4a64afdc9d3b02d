"""The architectures of the wide benchmark that neither timm nor torchvision has."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

CONVOLUTIONS = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}
BATCH_NORMS = {1: nn.BatchNorm1d, 2: nn.BatchNorm2d, 3: nn.BatchNorm3d}


def conv(
    inputs: int,
    outputs: int,
    kernel: tuple[int, ...],
    activation: Callable[[], nn.Module] = nn.ReLU,
    dilation: int = 1,
    **options: Any,
) -> nn.Module:
    """A padded convolution, a batch normalization and an activation."""
    rank = len(kernel)
    options |= {"padding": tuple(size // 2 * dilation for size in kernel), "dilation": dilation}
    layer = CONVOLUTIONS[rank](inputs, outputs, kernel, bias=False, **options)
    return nn.Sequential(layer, BATCH_NORMS[rank](outputs), activation())


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body = nn.Sequential(*layers)
        self.shortcut = shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Any:
        return self.body(x) + self.shortcut(x)


class UNet(nn.Module):
    """Ronneberger, Fischer and Brox, 2015, with padding and a quarter of the channels."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128, 256)) -> None:
        super().__init__()

        def twice(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(conv(inputs, outputs, (3, 3)), conv(outputs, outputs, (3, 3)))

        self.down = nn.ModuleList(twice(a, b) for a, b in pairwise((3, *widths)))
        self.up = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in pairwise(widths[::-1]))
        self.merge = nn.ModuleList(twice(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Any:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.head(x)


def espcn() -> nn.Module:
    """Shi and others, 2016: it doubles a picture's size with a sub-pixel convolution."""
    return nn.Sequential(
        *(nn.Conv2d(3, 64, 5, padding=2), nn.ReLU(), nn.Conv2d(64, 32, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(32, 12, 3, padding=1), nn.PixelShuffle(2)),
    )


def edsr(width: int = 32, blocks: int = 8) -> nn.Module:
    """Lim and others, 2017: super-resolution by residual blocks without normalization."""

    def plain(inputs: int = width, outputs: int = width) -> nn.Module:
        return nn.Conv2d(inputs, outputs, 3, padding=1)

    body = Residual(*(Residual(plain(), nn.ReLU(), plain()) for _ in range(blocks)), plain())
    return nn.Sequential(
        plain(3), body, plain(width, 4 * width), nn.PixelShuffle(2), plain(width, 3)
    )


def conv1d_resnet() -> nn.Module:
    """A classifier of raw audio, made of residual blocks of dilated convolutions."""
    layers = [conv(1, 32, (15,), stride=4)]
    for inputs, width in pairwise((32, 64, 128, 256)):
        layers.append(conv(inputs, width, (9,), stride=4))
        for dilation in (1, 3, 9):
            first = conv(width, width, (3,), dilation=dilation)
            layers += [Residual(first, conv(width, width, (3,), nn.Identity)), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(256, 50))


def quartznet() -> nn.Module:
    """Kriman and others, 2019: speech recognition by separable convolutions with long kernels."""

    def separable(inputs: int, outputs: int, size: int, last: bool, stride: int = 1) -> nn.Module:
        depthwise = nn.Conv1d(inputs, inputs, size, stride, size // 2, groups=inputs, bias=False)
        return nn.Sequential(
            depthwise, conv(inputs, outputs, (1,), nn.Identity if last else nn.ReLU)
        )

    layers = [separable(64, 256, 33, False, stride=2)]
    widths = pairwise((256, 256, 256, 512, 512, 512))
    for (inputs, width), size in zip(widths, (33, 39, 51, 63, 75), strict=True):
        body = [separable(width if i else inputs, width, size, i == 2) for i in range(3)]
        layers += [Residual(*body, shortcut=conv(inputs, width, (1,), nn.Identity)), nn.ReLU()]
    layers += [separable(512, 512, 87, False), conv(512, 1024, (1,))]
    return nn.Sequential(*layers, nn.Conv1d(1024, 29, 1))


def x3d_like() -> nn.Module:
    """After Feichtenhofer, 2020: inverted residual blocks with depthwise 3-D convolutions."""
    point, halve = (1, 1, 1), (1, 2, 2)
    layers = [conv(3, 24, (1, 3, 3), nn.Identity, stride=halve), conv(24, 24, (5, 1, 1), groups=24)]
    for (inputs, width), depth in zip(pairwise((24, 24, 48, 96, 192)), (2, 3, 5, 3), strict=True):
        inner = width * 9 // 4
        for index in range(depth):
            block = Residual(
                conv(width if index else inputs, inner, point),
                conv(inner, inner, (3, 3, 3), nn.SiLU, groups=inner, stride=1 if index else halve),
                conv(inner, width, point, nn.Identity),
                shortcut=None if index else conv(inputs, width, point, nn.Identity, stride=halve),
            )
            layers += [block, nn.ReLU()]
    head = [conv(192, 432, point), nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(432, 400)]
    return nn.Sequential(*layers, *head)


def mlp(*widths: int) -> nn.Module:
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def silu_conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    return conv(inputs, outputs, (size, size), nn.SiLU, stride=stride)


class CrossStage(nn.Module):
    """A cross-stage partial block (Wang and others, 2020): half the channels skip its body."""

    def __init__(self, inputs: int, outputs: int, depth: int, residual: bool = True) -> None:
        super().__init__()
        half = outputs // 2
        block = Residual if residual else nn.Sequential
        body = (block(silu_conv(half, half), silu_conv(half, half, 3)) for _ in range(depth))
        self.long = nn.Sequential(silu_conv(inputs, half), *body)
        self.short = silu_conv(inputs, half)
        self.merge = silu_conv(outputs, outputs)

    def forward(self, x: Tensor) -> Any:
        return self.merge(torch.cat([self.long(x), self.short(x)], 1))


class PyramidPooling(nn.Module):
    """Spatial pyramid pooling, by three 5 x 5 pools in a row."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = silu_conv(width, width // 2)
        self.merge = silu_conv(2 * width, width)

    def forward(self, x: Tensor) -> Any:
        levels = [self.reduce(x)]
        for _ in range(3):
            levels.append(nn.functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.merge(torch.cat(levels, 1))


class YoloLike(nn.Module):
    """A detector of YOLOv5n's proportions. It gives 255 logits for each cell of three grids."""

    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, depth: int) -> nn.Module:
            halve = silu_conv(width // 2, width, 3, 2)
            return nn.Sequential(halve, CrossStage(width, width, depth))

        first = nn.Sequential(silu_conv(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        last = nn.Sequential(stage(256, 1), PyramidPooling(256))
        self.stages = nn.ModuleList([first, stage(128, 3), last])
        self.reduce = nn.ModuleList(silu_conv(2 * w, w) for w in (128, 64))
        self.up = nn.ModuleList(CrossStage(2 * w, w, 1, False) for w in (128, 64))
        self.halve = nn.ModuleList(silu_conv(w, w, 3, 2) for w in (64, 128))
        self.down = nn.ModuleList(CrossStage(w, w, 1, False) for w in (128, 256))
        self.heads = nn.ModuleList(nn.Conv2d(w, 255, 1) for w in (64, 128, 256))

    def forward(self, x: Tensor) -> Tensor:
        features = [x := stage(x) for stage in self.stages][:-1]
        sides = []
        for reduce, up in zip(self.reduce, self.up, strict=True):
            sides.append(reduce(x))
            doubled = nn.functional.interpolate(sides[-1], scale_factor=2)
            x = up(torch.cat([doubled, features.pop()], 1))
        grids = [x]
        for halve, down in zip(self.halve, self.down, strict=True):
            grids.append(down(torch.cat([halve(grids[-1]), sides.pop()], 1)))
        cells = (
            head(grid).permute(0, 2, 3, 1) for head, grid in zip(self.heads, grids, strict=True)
        )
        return torch.cat([grid.flatten(1, 2) for grid in cells], 1)
