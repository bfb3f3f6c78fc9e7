"""The real TensorBoard serves what training logs."""

import re
import subprocess
import time

import httpx
import numpy as np
import pyarrow as pa
import pytest

from eges.jobs import training_log
from eges.jobs.training_log import TrainingLog
from support import BIN

LABELS = pa.table(
    {
        "item_id": ["007", "b", "no vector", "not finite", "e", "past the head"],
        "title": ["北京\t烤鸭\n", None, "c", "d", '"<script>', "f"],
    }
)
VECTORS = np.array([[1, -2e-7], [3, 4.5], [0, 0], [np.nan, 1], [5, 6], [7, 8]], np.float32)


@pytest.fixture
def tensorboard(tmp_path, monkeypatch):
    monkeypatch.setattr(training_log, "PROJECTOR_ITEMS", 5)
    log = TrainingLog(str(tmp_path / "day"))
    for step in range(1, 7):
        # Every other step is a minute late, so the curves span several files.
        monkeypatch.setattr(training_log, "_FLUSH_SECONDS", 60 * (step % 2 == 0))
        log.step(step, np.float32(1 / step), 1000.0 * step)
    log.validation(6, 0.25)
    log.finish(LABELS, VECTORS)

    arguments = [BIN / "tensorboard", "--logdir", tmp_path, "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(
                m[0] for line in server.stderr if (m := re.search(r"http://127\S+", line))
            )
            with httpx.Client(
                base_url=f"{address}data/plugin", trust_env=False, timeout=60
            ) as client:
                yield client
        finally:
            server.terminate()


def test_tensorboard_serves_the_curves_and_the_projector(tensorboard):
    def get(path, **parameters):
        return tensorboard.get(path, params={"run": "day"} | parameters)

    def curve(tag):
        return {step: value for _, step, value in get("scalars/scalars", tag=tag).json()}

    for _ in range(600):  # it loads in the background
        if get("scalars/scalars", tag="validation/score").is_success:
            break
        time.sleep(0.1)
    assert curve("train/loss") == pytest.approx({step: 1 / step for step in range(1, 7)})
    assert curve("train/pairs_per_second")[6] == 6000
    assert curve("validation/score") == {6: 0.25}

    assert get("projector/runs").json() == ["day"]
    served = np.frombuffer(get("projector/tensor", name="items").content, np.float32)
    assert np.array_equal(served.reshape(-1, 2), VECTORS[[0, 1, 4]])
    assert get("projector/metadata", name="items").text.splitlines() == [
        "title\titem_id",
        "北京 烤鸭 \t007",
        "b\tb",
        '"<script>\te',
    ]


def test_a_folder_that_cannot_be_written_does_not_stop_training(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(training_log.log, "handlers", [caplog.handler])
    (tmp_path / "file").touch()
    log = TrainingLog(str(tmp_path / "file" / "day"))
    log.step(1, 0.5, 10.0)
    log.finish(LABELS, VECTORS)
    assert "Cannot write TensorBoard's" in caplog.text
