"""Replays the exported steps through JAX: checks them against TensorFlow on a CPU, and times them.

    python benchmarks/gpu_replay.py FOLDER

It fails if a result differs by more than rounding, or if the device's compiler copies a table.
"""

import re
import sys
from pathlib import Path

import jax
import numpy as np
from gpu_workload import KINDS, Workload, digest, first_state, median_seconds
from jax.extend.backend import get_backend, get_compile_options

# A GPU multiplies in TF32, which rounds each factor by up to 5e-4.
TOLERANCE = 5e-3


class Program:
    """One exported call, with the variables that it updates in place."""

    def __init__(self, path: Path) -> None:
        text = path.read_text()
        results = re.search(r"func @main\(.* -> \((.*)\)", text)[1]
        sizes = re.findall(r"tensor<([\dx]+)xf32>", results)  # all but the loss
        self.shapes = [tuple(map(int, size.split("x"))) for size in sizes]
        options = get_compile_options(num_replicas=1, num_partitions=1)
        self.compiled = get_backend().compile_and_load(text, jax.devices()[:1], options)
        self.state = [jax.numpy.array(value) for value in first_state(self.shapes)]

    def fit(self, arguments: list[np.ndarray] | list[jax.Array]) -> float:
        loss, *self.state = self.compiled.execute([*jax.device_put(arguments), *self.state])
        return float(loss)

    def copies_a_table(self) -> bool:
        rows = "|".join(str(shape[0]) for shape in self.shapes)
        optimised = self.compiled.hlo_modules()[0].to_string()
        return bool(re.search(rf"f32\[({rows})[,\]]\S* copy\(", optimised))


def check(folder: Path, workload: Workload, kind: str) -> None:
    cpu = np.load(folder / f"{kind}-cpu.npz")
    steps, batch_tiles = cpu["call"]
    program = Program(folder / f"{kind}-{steps}-{batch_tiles}.mlir")
    loss = program.fit(workload.arguments(kind, steps, batch_tiles))
    errors = [abs(loss / cpu["loss"] - 1)]
    states = zip(first_state(program.shapes), program.state, cpu["changes"], strict=True)
    for before, after, expected in states:
        difference = digest(np.asarray(after) - before) - expected
        # The scratch totals must end at zero, as they began.
        errors.append(np.linalg.norm(difference) / max(np.linalg.norm(expected), 1e-30))
    print(f"{kind}: relative errors of the loss and of each variable's change")
    print(" ", *(f"{error:.1e}" for error in errors))
    if not np.max(errors) < TOLERANCE:
        sys.exit("The result is not the CPU's.")


def measure(path: Path, workload: Workload) -> None:
    kind, steps, batch_tiles = path.stem.split("-")
    program, on_host = Program(path), workload.arguments(kind, int(steps), int(batch_tiles))
    if program.copies_a_table():
        sys.exit(f"{path.name} copies a table, so its time would follow the table's size.")
    on_device, millions = jax.device_put(on_host), np.count_nonzero(on_host[2] == 1) / 1e6
    resident = millions / median_seconds(lambda: program.fit(on_device))
    copied = millions / median_seconds(lambda: program.fit(on_host))
    print(f"| {kind} | {batch_tiles} | {resident:.1f} | {copied:.1f} |")


def main(folder: Path) -> None:
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    workload = Workload.load(folder)
    for kind in KINDS:
        check(folder, workload, kind)
    print("| Model | Tiles a step | M pairs a second | With the tiles' copy |\n|---|---|---|---|")
    for path in sorted(
        folder.glob("*.mlir"), key=lambda path: (path.name[0], len(path.name), path)
    ):
        measure(path, workload)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
