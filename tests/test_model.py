import re

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from eges.core import storage
from eges.core.tiles import NEGATIVE, POSITIVE, Tiles
from eges.jobs.batches import read_stacks
from eges.models.metrics import Pairs
from eges.models.stopping import EarlyStop, History
from eges.models.trainer import Trainer

KINDS = ["bge", "ges", "eges"]
NEGATIVES = 3
# Item 2 lacks the first field; the second field has up to two values. Item 6 is never used.
CODES = [
    np.array([[0], [1], [-1], [0], [1], [1], [5]], np.int32),
    np.array([[2, 3], [2, -1], [4, -1], [-1, -1], [3, 4], [2, -1], [5, -1]], np.int32),
]
TARGETS, CONTEXTS = [[1, 2, 3, 1, -1]], [[1, 2, 3, 4, 5, -1]]
LABELS = [
    [
        [-1, 1, 1, 0, 0, -1],
        [1, -1, -1, 0, -1, -1],
        [1, 1, -1, -1, -1, -1],
        [-1, -1, 1, 0, 0, -1],
        [-1] * 6,
    ]
]


def make(kind, items=7, side_values=6, dim=4, fields=2, **options):
    return Trainer(
        items=items,
        side_values=side_values,
        fields=0 if kind == "bge" else fields,
        learn_weights=kind == "eges",
        dim=dim,
        negatives=NEGATIVES,
        seed=0,
        **options,
    )


def tables_of(trainer, kind):
    names = ["inputs", "contexts", *["attention"] * (kind == "eges")]
    return {name: getattr(trainer, name) for name in names}


def randomised(kind):
    trainer, random = make(kind), np.random.default_rng(1)
    for table in tables_of(trainer, kind).values():
        table.values.assign(random.normal(size=table.values.shape))
    return trainer


def small_tile(kind):
    arrays = np.array(TARGETS, np.int32), np.array(CONTEXTS, np.int32), np.array(LABELS, np.int8)
    return Tiles.with_sides(*arrays, [] if kind == "bge" else CODES)


def one_step(trainer, batch, rate=0.1):
    return trainer.fit(batch.map(lambda array: array[None]), np.array([rate], np.float32))


def reference_loss(values, kind):
    """The paper's formulas, one sample at a time, in float64."""
    total = 0.0
    for item, labels in zip(TARGETS[0], LABELS[0], strict=True):
        parts = {0: values["inputs"][item]}
        for field, codes in enumerate(CODES if kind != "bge" else [], start=1):
            if present := [code for code in codes[item] if code >= 0]:
                parts[field] = values["inputs"][7:][present].mean(axis=0)
        shares = {
            s: np.exp(values["attention"][item, s]) if "attention" in values else 1 for s in parts
        }
        vector = sum(shares[s] * parts[s] for s in parts) / sum(shares.values())
        for context, label in zip(CONTEXTS[0], labels, strict=True):
            chance = 1 / (1 + np.exp(-vector @ values["contexts"][context]))
            if label == POSITIVE:
                total -= np.log(chance)
            elif label == NEGATIVE:
                weight = NEGATIVES * labels.count(POSITIVE) / labels.count(NEGATIVE)
                total -= weight * np.log(1 - chance)
    return total


@pytest.mark.parametrize("kind", KINDS)
def test_loss_and_gradients_equal_a_float64_calculation(kind):
    trainer = randomised(kind)
    tables = tables_of(trainer, kind)
    values = {name: table.values.numpy().astype(np.float64) for name, table in tables.items()}
    _, updates = trainer.gradients(small_tile(kind).map(tf.constant))
    for name, table in tables.items():
        (indices, shares, direction), actual = updates[table], 0 * values[name]
        np.add.at(actual, np.maximum(indices, 0), shares[..., None] * direction[..., None, :])
        for place in np.ndindex(actual.shape):
            nudge = 0 * actual
            nudge[place] = 1e-6
            up, down = (
                reference_loss(values | {name: values[name] + n}, kind) for n in (nudge, -nudge)
            )
            assert actual[place] == pytest.approx((up - down) / 2e-6, abs=1e-4), (name, place)
    loss_per_positive = one_step(trainer, small_tile(kind))
    assert loss_per_positive == pytest.approx(reference_loss(values, kind) / 6, rel=1e-5)


def test_the_vector_is_the_weighted_sum_of_its_fields():
    trainer = make("eges", items=1, side_values=2, dim=3)
    trainer.inputs.values.assign([[1] * 3, [10] * 3, [100] * 3])
    trainer.attention.values.assign(np.log([[5, 3, 2]]))
    vectors, weights = trainer.embed(np.array([0]), [np.array([[0]]), np.array([[1]])])
    np.testing.assert_allclose(weights, [[0.5, 0.3, 0.2]], rtol=1e-6)
    np.testing.assert_allclose(vectors, [[23.5] * 3], rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_one_step_changes_every_table_and_only_the_rows_touched(kind):
    trainer = randomised(kind)
    tables = tables_of(trainer, kind)
    before = {name: table.values.numpy() for name, table in tables.items()}
    one_step(trainer, small_tile(kind))
    touched = {
        "inputs": [1, 2, 3, *[7, 8, 9, 11] * (kind != "bge")],  # side values follow the 7 ids
        "contexts": [1, 2, 3, 4, 5],
        "attention": [1, 2, 3],
    }
    for name, table in tables.items():
        changed = (table.values.numpy() != before[name]).any(axis=1)
        assert np.flatnonzero(changed).tolist() == touched[name], name
        assert np.flatnonzero(table.trained()).tolist() == touched[name], name


def test_sgd_steps_by_the_rate_times_the_gradient():
    trainer = make("ges", optimizer="sgd")
    expected = trainer.inputs.values.numpy()
    indices, shares, direction = trainer.gradients(small_tile("ges").map(tf.constant))[1][
        trainer.inputs
    ]
    np.add.at(expected, np.maximum(indices, 0), -0.1 * shares[..., None] * direction[..., None, :])
    one_step(trainer, small_tile("ges"), rate=0.1)
    np.testing.assert_allclose(trainer.inputs.values.numpy(), expected, atol=1e-6)


def test_early_stopping_waits_for_a_fall_beyond_chance():
    trainer, random = make("bge", items=400, side_values=0, dim=8), np.random.default_rng(0)
    stop = EarlyStop(trainer, [], Pairs(np.arange(200), np.arange(200), np.arange(200, 400)))
    twins = np.tile(random.normal(size=(200, 8)), (2, 1))
    noise, verdicts, history = random.normal(size=twins.shape), [], History()
    for level in (2, 0.5, 0.5, 2):
        trainer.inputs.values.assign(twins + level * noise + random.normal(0, 1e-4, twins.shape))
        verdicts.append(stop.check(history))
    assert verdicts == [False, False, False, True]


def test_an_item_alone_and_in_a_batch_has_the_same_vector():
    trainer = randomised("eges")
    together, _ = trainer.embed(np.arange(7), CODES)
    for item in range(7):
        alone, _ = trainer.embed(np.array([item]), [codes[[item]] for codes in CODES])
        np.testing.assert_allclose(alone[0], together[item], rtol=1e-6)


def test_one_brand_on_every_item_of_a_large_batch_takes_bounded_steps():
    trainer = make("eges", items=1000, side_values=1, dim=16, fields=1)
    targets = np.random.default_rng(0).integers(1000, size=(4096, 20), dtype=np.int32)
    labels = np.ones((4096, 20, 1), np.int8)  # every gradient points the same way
    batch = Tiles.with_sides(targets, 0 * targets[:, :1], labels, [np.zeros((1000, 1), np.int32)])
    for _ in range(10):
        before = trainer.inputs.values.numpy()[1000]
        one_step(trainer, batch, rate=0.5)
        assert 0 < np.sqrt(np.mean((trainer.inputs.values.numpy()[1000] - before) ** 2)) < 0.501
    assert np.isfinite(trainer.embed(np.arange(1000), [np.zeros((1000, 1), int)])[0]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_compiled_steps_copy_no_table(kind):
    """A copy would make each call's time follow the size of the catalogue."""
    trainer = make(kind, items=99_991, side_values=6)
    stack = small_tile(kind).map(lambda array: np.stack([array] * 4))
    compiler_ir = trainer.compiled_steps.experimental_get_compiler_ir(stack, np.ones(4, np.float32))
    program = compiler_ir(stage="optimized_hlo")
    assert re.search(r"f32\[99991,4\]\S* scatter\(", program)
    assert not re.findall(r"f32\[9999[17][,\]]\S* copy\(", program)


@pytest.mark.parametrize("cores", [1, 16])
def test_stacks_keep_the_stored_order_however_many_threads_read(cores, tmp_path, monkeypatch):
    monkeypatch.setattr(pa, "cpu_count", lambda: cores)
    sizes = [3000, *range(1, 20)]  # the first shard is the last to be ready
    numbers = np.arange(sum(sizes), dtype=np.int32)[:, None]
    for shard, own in enumerate(np.split(numbers, np.cumsum(sizes)[:-1])):
        tiles = Tiles(own, own, np.ones((len(own), 1, 1), np.int8), (own[..., None],))
        storage.write_table(str(tmp_path), tiles.to_arrow(), shard)
    stacks = list(read_stacks(str(tmp_path), sides=True, steps=4, batch_tiles=8))
    assert {stack.targets.shape for stack in stacks} == {(4, 8, 1)}
    read = np.concatenate([stack.sides[0].ravel() for stack in stacks])
    assert read.tolist() == [*range(len(numbers)), *[-1] * (-len(numbers) % 32)]
