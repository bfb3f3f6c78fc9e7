"""Stage: fits the model to the samples, on a GPU if there is one."""

import datetime as dt
import logging
import time
from contextlib import suppress

import numpy as np
import pyarrow as pa
import tensorflow as tf

from eges.core import fields, storage
from eges.core.arrays import Ints
from eges.core.errors import EgesError
from eges.core.tiles import POSITIVE
from eges.jobs.batches import read_stacks
from eges.jobs.job import Figures, Job
from eges.jobs.model_tables import write_model_tables
from eges.jobs.pairs import read_pairs
from eges.models.stopping import EarlyStop
from eges.models.table import default_rate
from eges.models.trainer import Trainer

log = logging.getLogger(__name__)

STEPS_PER_CALL = 32
_MIN_STEPS = 512  # a small job takes smaller batches, or it would end before it has learnt
_LOSS_CURVE_POINTS = 50
_CHECKS = 8


def run(job: Job) -> Figures:
    config, graph = job.config, job.upstream["graph"].figures
    device = _choose_device(config.train.require_gpu)
    kind = config.model.kind if graph["side_values"] else "bge"
    log.info("Training %s on %s", kind.upper(), device)
    items = storage.read_table(job.input("graph", "items"))
    codes = fields.from_columns(items) if kind != "bge" else []
    trainer = Trainer(
        items=graph["graph_items"],
        side_values=graph["side_values"],
        fields=len(codes),
        learn_weights=kind == "eges",
        dim=config.model.dim,
        negatives=job.upstream["samples"].settings["samples"]["negatives"],
        seed=config.run.seed,
        optimizer=config.train.optimizer,
        id_prior=config.model.id_prior,
        weight_rate=config.train.weight_rate,
    )
    figures = _fit(trainer, job, codes)
    return (
        {"model": kind, "device": device} | figures | write_model_tables(job, trainer, items, codes)
    )


def _choose_device(require_gpu: bool) -> str:
    """TensorFlow itself places the tables and steps on the first GPU that it sees."""
    with suppress(RuntimeError):  # too late, in a process that has already used TensorFlow
        # One core reads the samples. XLA's threads wait on each other, so none may share it.
        tf.config.threading.set_intra_op_parallelism_threads(max(pa.cpu_count() - 1, 1))
    if gpus := tf.config.list_physical_devices("GPU"):
        return f"GPU ({tf.config.experimental.get_device_details(gpus[0]).get('device_name')})"
    if require_gpu:
        raise EgesError(
            "train.require_gpu is set, but TensorFlow sees no GPU. "
            "Install eges with its `gpu` extra, and check the driver with nvidia-smi."
        )
    return "CPU"


def _early_stop(job: Job, trainer: Trainer, codes: list[Ints]) -> EarlyStop | None:
    rules = job.config.train
    wanted = rules.epochs is None if rules.early_stop is None else rules.early_stop
    pairs = read_pairs(job, "validation") if wanted else None
    return None if pairs is None else EarlyStop(trainer, codes, pairs)


def _fit(trainer: Trainer, job: Job, codes: list[Ints]) -> Figures:
    rules, total = job.config.train, job.upstream["samples"].figures
    batch_tiles = max(1, min(rules.batch_tiles, total["tiles"] // _MIN_STEPS))
    steps = -(-total["tiles"] // batch_tiles)
    started, pairs, losses = time.perf_counter(), 0, []
    first_rate = rules.learning_rate or default_rate(rules.optimizer, bool(codes))
    stop, checks = _early_stop(job, trainer, codes), 0
    stacks = read_stacks(job.input("samples", "samples"), bool(codes), STEPS_PER_CALL, batch_tiles)
    for call, stack in enumerate(stacks):
        done = (call * STEPS_PER_CALL + np.arange(STEPS_PER_CALL, dtype=np.float32)) / steps
        losses.append(trainer.fit(stack, first_rate * np.maximum(1 - done, 0)))
        pairs += int(np.count_nonzero(stack.labels == POSITIVE))
        rate = pairs / (time.perf_counter() - started)
        left = dt.timedelta(seconds=round((total["positives"] - pairs) / rate))
        note = f"loss {losses[-1]:.3f}, {rate / 1e6:.1f} M pairs/s, {left} left"
        job.progress(pairs, total["positives"], note)
        if stop and checks < (checks := pairs * _CHECKS // total["positives"]) and stop.check():
            break
    tf.test.experimental.sync_devices()  # a GPU may still be on the last steps
    curve = np.array_split(losses, min(len(losses), _LOSS_CURVE_POINTS))
    return {
        "seconds": time.perf_counter() - started,
        "positive_pairs": pairs,
        "steps": min(len(losses) * STEPS_PER_CALL, steps),
        "stopped_early": pairs < total["positives"],
        "validation": stop.curve if stop else [],
        "last_loss": round(losses[-1], 3),
        "loss": [round(float(part.mean()), 4) for part in curve],
    }
