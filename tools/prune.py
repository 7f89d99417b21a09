"""Speeds up a finished run of `lite`: takes out channels, and teaches the rest to give the same answers.

No true mask is learnt from. The result keeps the full network's shape, with zeros, so it trains on like any other.
"""

import argparse
import copy
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from monai.transforms import Compose
from prune_channels import divergence, moments_of, narrowed
from torch import Tensor, nn
from torch.nn import functional as F

from dermseg.commands.run_config import parse_config
from dermseg.datasets.find_dataset import find_dataset
from dermseg.datasets.photos_to_segment import find_photos
from dermseg.formats.photos import read_photo
from dermseg.networks.intensity import in_torch, scaling_steps
from dermseg.networks.lite import Lite
from dermseg.networks.onnx_export import export_onnx
from dermseg.networks.pruning import wide_layers
from dermseg.networks.weights import ModelFile, save_model
from dermseg.workflow.training_step import FastInferer, keep_freed_memory

SAVING = 0.48  # of the wide layers' time
STEPS = 12_000
BATCH, PLAIN = 8, 2  # photos in a step, and those of them that are only flipped
RATE = 0.001  # of each tensor's own size
MASK_WEIGHT = 10  # of the masks' loss; that of the features is 1
Draw = Callable[[], Tensor]


def from_afar(photos: Tensor) -> Tensor:
    """Shrinks the photos within their frame. Some channels serve only distant photos, and would else look unused."""
    size = torch.tensor(photos.shape[2:])
    small = (size * 4 ** -torch.rand(())).int()
    top, left = ((size - small) * torch.rand(2)).int().tolist()
    below, right = (size - small).tolist()
    shrunk = F.interpolate(photos.float(), small.tolist(), mode="bilinear", antialias=True)
    return F.pad(shrunk, [left, right - left, top, below - top], mode="replicate")


def noisy(photos: Tensor) -> Tensor:
    return (photos + 15 * torch.rand(()) * torch.randn_like(photos)).clamp(0, 255)


def batches_of(paths: list[Path], model: ModelFile, network: Lite) -> Draw:
    photos = torch.tensor(np.stack([read_photo(path, model.spec.size).pixels for path in paths])).permute(0, 3, 1, 2)
    scaling = in_torch(scaling_steps(model.spec.scaling))
    masks = torch.cat([network(scaling(some.float())) > 0 for some in photos.split(BATCH)])
    augment = Compose(parse_config("train.yaml", [], {}).get_parsed_content("augmentation"))

    def draw() -> Tensor:
        plain, changed = torch.randint(len(photos), (BATCH,)).split([PLAIN, BATCH - PLAIN])
        flipped = photos[plain].flip([axis for axis in (2, 3) if torch.rand(()) < 0.5])
        augmented = augment({"image": photos[changed] / 255, "label": masks[changed].float()})["image"] * 255
        usual, far, last = augmented[:-2], from_afar(augmented[-2:-1]), augmented[-1:]
        odd = noisy(last) if torch.rand(()) < 0.5 else from_afar(flipped[:1])
        return scaling(torch.cat([flipped, usual, far, odd])).contiguous(memory_format=torch.channels_last)

    return draw


def distil(student: Lite, teacher: Lite, draw: Draw, steps: int) -> None:
    """Trains the student to give the teacher's logits and each stage's features. The batch norms stay as they are."""
    features: list[Tensor] = []
    stages = (stage for one in (student, teacher) for stage in (*one.encoder.blocks[1:-1], one.mix, *one.decoder))
    hooks = [stage.register_forward_hook(lambda _, __, output: features.append(output.float())) for stage in stages]
    groups = []
    for parameter in student.parameters():
        size = parameter.square().mean().sqrt().clamp(0.02, 1).item()
        groups.append({"params": [parameter], "lr": RATE * size})
    student.to(memory_format=torch.channels_last).requires_grad_(True)
    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)
    infer = FastInferer()
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 100, 1 - step / steps))
    losses = []
    for step in range(1, steps + 1):
        photos = draw()
        features.clear()
        masks_differ = divergence(infer(photos, student), infer(photos, teacher))
        pairs = zip(features, features[len(features) // 2 :], strict=False)
        features_differ = torch.stack([F.mse_loss(own, wanted) / wanted.var() for own, wanted in pairs]).mean()
        optimizer.zero_grad()
        (MASK_WEIGHT * masks_differ + features_differ).backward()
        nn.utils.clip_grad_norm_(student.parameters(), 1)
        optimizer.step()
        schedule.step()
        losses.append(masks_differ.item())
        if step % 500 == 0:
            print(f"Step {step} of {steps}: divergence {np.mean(losses[-500:]):.5f}", flush=True)
    student.requires_grad_(False)
    for hook in hooks:
        hook.remove()


def at_full_width(student: Lite, teacher: Lite, kept: list[Tensor]) -> Lite:
    """The student in the teacher's shape. The removed channels come back from the teacher, and nothing reads them."""
    wide = copy.deepcopy(student)
    for layer, full, channels in zip(wide_layers(wide), wide_layers(teacher), kept, strict=True):
        for maker, original in zip(layer.makers, full.makers, strict=True):
            for name, tensor in original.state_dict().items():
                if tensor.ndim:
                    getattr(maker, name).data = tensor.index_copy(0, channels, getattr(maker, name))
            if hasattr(original, "groups"):
                maker.groups = original.groups
        for reader, original in zip(layer.readers, full.readers, strict=True):
            reader.weight.data = torch.zeros_like(original.weight).index_copy(1, channels, reader.weight)
    return wide


def restate_norms(network: Lite, draw: Draw, batches: int) -> None:
    """Measures the batch norms' statistics again, and keeps the output the same. Else training would begin badly."""
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm, moments in moments_of(network, norms, draw, batches).items():
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        norm.bias.add_(scale * (moments.mean - norm.running_mean))
        norm.running_mean.copy_(moments.mean)
        norm.running_var.copy_(moments.covariance.diag())
        norm.weight.copy_(scale * (norm.running_var + norm.eps).sqrt())


def prune(source: Path, data: Path, unlabelled: Path, output: Path, steps: int) -> None:
    torch.manual_seed(0)
    keep_freed_memory()
    model = ModelFile(source)
    batches = min(300, steps)  # for measuring the channels
    teacher = model.network().to(memory_format=torch.channels_last).requires_grad_(False)
    paths = [pair.image for pair in find_dataset(data).pairs if pair.split == "train"]
    draw = batches_of(paths + 2 * [photo.path for photo in find_photos(unlabelled).photos], model, teacher)
    student, kept = narrowed(teacher, draw, batches, SAVING)
    print("Channels kept:", *map(len, kept), flush=True)
    distil(student, teacher, draw, steps)
    network = at_full_width(student, teacher, kept)
    restate_norms(network, draw, batches)
    output.mkdir(parents=True, exist_ok=True)
    save_model(output / "model.pt", model.spec, network.state_dict())
    export_onnx(ModelFile(output).network(), model.spec, output / "model.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a run of lite, or its model.pt")
    parser.add_argument("data", type=Path, help="the dataset whose training split it learnt from")
    parser.add_argument("unlabelled", type=Path, help="further photos that it learnt from")
    parser.add_argument("output", type=Path, help="a folder for model.pt and model.onnx")
    parser.add_argument("--steps", type=int, default=STEPS)
    prune(**vars(parser.parse_args()))
