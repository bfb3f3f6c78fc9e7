"""Stage: fits the model to the samples, on a GPU if there is one."""

import datetime as dt
import logging
import time

import numpy as np
import tensorflow as tf

from eges.core import storage
from eges.core.errors import EgesError
from eges.core.tiles import POSITIVE
from eges.jobs.batches import read_stacks
from eges.jobs.job import Figures, Job
from eges.jobs.model_tables import write_model_tables
from eges.jobs.vocabulary import side_codes
from eges.models.trainer import Trainer

log = logging.getLogger(__name__)

STEPS_PER_CALL = 32
_MIN_STEPS = 512  # a small job takes smaller batches, or it would end before it has learnt
_LOSS_CURVE_POINTS = 50


def run(job: Job) -> Figures:
    config, graph = job.config, job.upstream["graph"].figures
    device = _choose_device(config.train.require_gpu)
    kind = config.model.kind if graph["side_values"] else "bge"
    log.info("Training %s on %s", kind.upper(), device)
    items = storage.read_table(job.input("graph", "items"))
    codes = side_codes(items) if kind != "bge" else []
    trainer = Trainer(
        items=graph["graph_items"],
        side_values=graph["side_values"],
        fields=len(codes),
        learn_weights=kind == "eges",
        dim=config.model.dim,
        negatives=job.upstream["samples"].settings["samples"]["negatives"],
        seed=config.run.seed,
    )
    figures = _fit(trainer, job, sides=bool(codes))
    return (
        {"model": kind, "device": device} | figures | write_model_tables(job, trainer, items, codes)
    )


def _choose_device(require_gpu: bool) -> str:
    """TensorFlow itself places the tables and steps on the first GPU that it sees."""
    if gpus := tf.config.list_physical_devices("GPU"):
        return f"GPU ({tf.config.experimental.get_device_details(gpus[0]).get('device_name')})"
    if require_gpu:
        raise EgesError(
            "train.require_gpu is set, but TensorFlow sees no GPU. "
            "Install eges with its `gpu` extra, and check the driver with nvidia-smi."
        )
    return "CPU"


def _fit(trainer: Trainer, job: Job, sides: bool) -> Figures:
    rules, total = job.config.train, job.upstream["samples"].figures
    batch_tiles = max(1, min(rules.batch_tiles, total["tiles"] // _MIN_STEPS))
    steps = -(-total["tiles"] // batch_tiles)
    started, pairs, losses = time.perf_counter(), 0, []
    stacks = read_stacks(job.input("samples", "samples"), sides, STEPS_PER_CALL, batch_tiles)
    for call, stack in enumerate(stacks):
        done = (call * STEPS_PER_CALL + np.arange(STEPS_PER_CALL, dtype=np.float32)) / steps
        losses.append(trainer.fit(stack, rules.learning_rate * np.maximum(1 - done, 0)))
        pairs += int(np.count_nonzero(stack.labels == POSITIVE))
        rate = pairs / (time.perf_counter() - started)
        left = dt.timedelta(seconds=round((total["positives"] - pairs) / rate))
        note = f"loss {losses[-1]:.3f}, {rate / 1e6:.1f} M pairs/s, {left} left"
        job.progress(pairs, total["positives"], note)
    tf.test.experimental.sync_devices()  # a GPU may still be on the last steps
    curve = np.array_split(losses, min(len(losses), _LOSS_CURVE_POINTS))
    return {
        "seconds": time.perf_counter() - started,
        "positive_pairs": pairs,
        "steps": steps,
        "loss": [round(float(part.mean()), 4) for part in curve],
    }
