"""Sets an epoch of the bundle beside a bare loop on ready tensors, with the same network, precision and kernels.

python benchmarks/train.py [RECIPE]
"""

import sys
import tempfile
import time
from pathlib import Path

import torch
from ignite.engine import Events

from dermseg.commands.run_config import parse_config, recipe_file
from dermseg.datasets.practice import write_practice_set
from dermseg.workflow.training_step import keep_freed_memory


def clock() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


with tempfile.TemporaryDirectory() as scratch:
    write_practice_set(Path(scratch, "data"), 240, (192, 256))
    options = {"dataset_dir": Path(scratch, "data"), "output_dir": Path(scratch, "run"), "epochs": 3, "fold": "1/14"}
    parser = parse_config("train.yaml", [recipe_file([*sys.argv, "lite"][1])], {**options, "pretrained": False})
    keep_freed_memory()
    trainer, ends = parser.get_parsed_content("train#trainer"), []
    trainer.add_event_handler(Events.EPOCH_COMPLETED, lambda: ends.append(clock()))
    trainer.run()
    count = len(trainer.data_loader.dataset)
    through_bundle = 2 * count / (ends[2] - ends[0])

    photos, masks = trainer.prepare_batch(next(iter(trainer.data_loader)), trainer.state.device)
    photos = photos.contiguous(memory_format=torch.channels_last)
    steps, start = 2 * count // len(photos), clock()
    for _ in range(steps):
        with torch.autocast("cuda", enabled=trainer.amp):
            loss = trainer.loss_function(trainer.inferer(photos, trainer.network.train()), masks)
        loss.backward()
        trainer.optimizer.step()
        trainer.optimizer.zero_grad()
    bare = steps * len(photos) / (clock() - start)
    print(f"on {trainer.state.device}: the bundle, augmenting and validating, {through_bundle:.1f} photos a second;")
    print(f"a bare loop {bare:.1f}; ratio {through_bundle / bare:.2f}")
