"""Puts the networks of the wide benchmark into the model cache, each as wide/NAME.onnx.

    python scripts/export_wide.py
    python scripts/export_wide.py unet mobilenet_v2_batch16

Each file has fixed shapes. Most have random weights, which serve to measure speed and nothing else.
benchmarks/harness/catalogue.py says which half of the benchmark each belongs to.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import architectures
import timm
import torch
from export_models import (
    MODELS,
    TIMM_WEIGHTS,
    random_pictures,
    settle_batch_norms,
    staged,
    write_onnx,
)
from torch import Tensor, nn
from torchvision import models

Shape = tuple[int, ...]


def picture(side: int, batch: int = 1) -> Shape:
    return (batch, 3, side, side)


def from_timm(name: str, side: int = 224) -> tuple[Callable[[], nn.Module], Shape]:
    return partial(timm.create_model, name, exportable=True), picture(side)


ARCHITECTURES: dict[str, tuple[Callable[[], nn.Module], Shape]] = {
    "resnet18": from_timm("resnet18"),
    "resnet50": from_timm("resnet50"),
    "regnety_008": from_timm("regnety_008"),
    "densenet121": from_timm("densenet121"),
    "mobilenet_v2": from_timm("mobilenetv2_100"),
    "efficientnet_b0": from_timm("efficientnet_b0"),
    "convnext_atto": from_timm("convnext_atto"),
    "shufflenet_v2_x1_0": (models.shufflenet_v2_x1_0, picture(224)),
    "deit_tiny": from_timm("deit_tiny_patch16_224"),
    "mobilevit_xxs": from_timm("mobilevit_xxs", 256),
    "unet": (architectures.UNet, picture(256)),
    "espcn": (architectures.espcn, (1, 3, 360, 640)),
    "conv1d_resnet": (architectures.conv1d_resnet, (1, 1, 64000)),
    "x3d_like": (architectures.x3d_like, (1, 3, 4, 160, 160)),
    "mlp_wide": (partial(architectures.mlp, 1024, 2048, 2048, 2048, 1000), (1, 1024)),
    "resnet34": from_timm("resnet34"),
    "resnext50_32x4d": from_timm("resnext50_32x4d"),
    "regnetx_016": from_timm("regnetx_016"),
    "densenet169": from_timm("densenet169"),
    "mobilenet_v3_large": from_timm("mobilenetv3_large_100"),
    "mnasnet_100": from_timm("mnasnet_100"),
    "efficientnet_lite0": from_timm("efficientnet_lite0"),
    "inception_next_atto": from_timm("inception_next_atto"),
    "shufflenet_v2_x1_5": (models.shufflenet_v2_x1_5, picture(224)),
    "vit_small_patch32": from_timm("vit_small_patch32_224"),
    "levit_128s": from_timm("levit_128s"),
    "yolo_like": (architectures.YoloLike, picture(640)),
    "edsr": (architectures.edsr, picture(128)),
    "quartznet": (architectures.quartznet, (1, 64, 512)),
    "mc3_18": (models.video.mc3_18, (1, 3, 4, 64, 64)),
    "mlp_deep": (partial(architectures.mlp, 256, *[512] * 12, 100), (1, 256)),
}

# The architecture and the input of each file.
FILES = {name: (name, shape) for name, (_, shape) in ARCHITECTURES.items()} | {
    "mobilenet_v2_batch16": ("mobilenet_v2", picture(224, 16)),
    "mlp_wide_batch16": ("mlp_wide", (16, 1024)),
    "resnet18_96": ("resnet18", picture(96)),
    "efficientnet_b0_512": ("efficientnet_b0", picture(512)),
    "mnasnet_100_batch16": ("mnasnet_100", picture(224, 16)),
    "mlp_deep_batch16": ("mlp_deep", (16, 256)),
    "resnet34_128": ("resnet34", picture(128)),
    "mobilenet_v3_large_512": ("mobilenet_v3_large", picture(512)),
}


def randomize(model: nn.Module) -> None:
    """Draws weights from a normal distribution, and leaves no bias or layer scale near zero."""
    for name, values in model.named_parameters():
        if name.endswith("weight") and values.dim() > 1:
            nn.init.normal_(values, std=values[0].numel() ** -0.5)
        elif name.endswith("weight"):
            nn.init.uniform_(values, 0.5, 1.0)
        elif name.endswith("gamma"):
            nn.init.uniform_(values, 0.1, 0.5)
        else:
            nn.init.normal_(values, std=0.1)


def random_batch(shape: Shape) -> Tensor:
    """Inputs like those of the benchmark, which are photographs or noise."""
    if len(shape) == 4:
        return random_pictures(8 if shape[-1] <= 256 else 2, shape[2:])
    return torch.randn(4, *shape[1:])


def network(architecture: str, shape: Shape) -> tuple[nn.Module, str]:
    """The network, and where its weights are from."""
    if trained := TIMM_WEIGHTS.get(architecture):
        try:
            return timm.create_model(trained, pretrained=True), f"timm/{trained}"
        except OSError as error:
            print(f"  timm/{trained} is not available ({type(error).__name__})")
    torch.manual_seed(0)
    model = ARCHITECTURES[architecture][0]()
    randomize(model)
    settle_batch_norms(model, partial(random_batch, shape))
    return model, "random"


def export(name: str, path: Path) -> None:
    architecture, shape = FILES[name]
    model, weights = network(architecture, shape)
    inputs = {"input": torch.zeros(shape)}
    write_onnx(model, inputs, ["output"], path, weights=weights, input_symbols=())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FILES))
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in FILES]:
        parser.error(f"no model named {', '.join(unknown)}; choose from {', '.join(FILES)}")
    for name in args.names or FILES:
        if not (path := MODELS / "wide" / f"{name}.onnx").exists():
            with staged(path) as draft:
                export(name, draft)


if __name__ == "__main__":
    main()
