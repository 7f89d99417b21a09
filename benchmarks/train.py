"""Sets an epoch of the bundle beside a bare loop on ready tensors, with the same network, precision and kernels.

python benchmarks/train.py [RECIPE ...] [--photos N] [--size HEIGHT WIDTH]
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events

from dermseg.commands.run_config import parse_config, recipe_file
from dermseg.datasets.practice_set import write_practice_set
from dermseg.workflow.training_step import keep_freed_memory


def clock() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def through_bundle(recipe: str, settings: dict[str, Any]) -> tuple[float, Any]:
    """Photos a second, with augmentation and validation, and the trainer. The first epoch only warms up."""
    parser = parse_config("train.yaml", [recipe_file(recipe)], settings)
    parser.get_parsed_content("initialize")
    trainer, ends = parser.get_parsed_content("train#trainer"), []
    # The batch norms are recomputed on 50 batches for ISIC-2017's 2,000 photos. A smaller set gets the same share.
    for handler in parser.get_parsed_content("validate#handlers"):
        if hasattr(handler, "batches"):
            handler.batches = max(1, round(handler.batches * len(trainer.data_loader.dataset) / 2000))
    trainer.add_event_handler(Events.EPOCH_COMPLETED, lambda: ends.append(clock()))
    trainer.run()
    return len(trainer.data_loader.dataset) / (ends[1] - ends[0]), trainer


def in_bare_loop(trainer: Any) -> float:
    batch = next(iter(trainer.data_loader))
    count, steps = len(batch["image"]), len(trainer.data_loader)
    photos, masks = trainer.prepare_batch(batch, trainer.state.device)
    start = clock()
    for _ in range(steps):
        trainer.optimizer.zero_grad()
        with torch.autocast("cuda", enabled=trainer.amp):
            loss = trainer.loss_function(trainer.inferer(photos, trainer.network.train()), masks)
        loss.backward()
        trainer.optimizer.step()
    return steps * count / (clock() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=["lite"])
    parser.add_argument("--photos", type=int, default=240)
    parser.add_argument("--size", type=int, nargs=2)
    call = parser.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        write_practice_set(Path(scratch, "data"), call.photos, (192, 256))
        settings = {"dataset_dir": Path(scratch, "data"), "epochs": 2, "fold": "1/14"}
        settings |= {"input_size": call.size} if call.size else {}
        for recipe in call.recipes:
            bundle, trainer = through_bundle(recipe, settings | {"output_dir": Path(scratch, recipe)})
            bare = in_bare_loop(trainer)
            print(f"{recipe}: a bare loop {bare:.1f} photos a second, the bundle {bundle:.1f}: {bundle / bare:.2f}")


main()
