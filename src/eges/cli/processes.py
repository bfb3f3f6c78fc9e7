"""Child processes that log to files, and that end together with all their descendants."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import psutil

from eges.cli.terminal import messages
from eges.core.errors import EgesError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_GRACE_SECONDS = 10


@dataclass
class Processes:
    environment: dict[str, str]
    logs: Path
    running: dict[str, subprocess.Popen[bytes]] = field(default_factory=dict)
    # Remembered, since one that has left its group cannot be found after its parent's death.
    descendants: set[psutil.Process] = field(default_factory=set)

    def start(self, name: str, command: list[str]) -> None:
        self.logs.mkdir(exist_ok=True)
        with self._log(name).open("w") as log:
            self.running[name] = subprocess.Popen(
                command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def run(self, name: str, command: list[str]) -> None:
        self.start(name, command)
        if self.running[name].wait():
            self._fail(name)
        del self.running[name]

    def watch(self, until: Callable[[], bool] = lambda: False) -> None:
        """Raises as soon as a process ends."""
        while not until():
            self._note_descendants()
            for name, process in self.running.items():
                if process.poll() is not None:
                    self._fail(name)
            time.sleep(1)

    def stop(self) -> None:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            self._note_descendants()
            for descendant in self.descendants:
                with suppress(psutil.NoSuchProcess):
                    descendant.send_signal(ending)
            psutil.wait_procs(self.descendants, timeout=_GRACE_SECONDS)
        for process in self.running.values():  # for any that was forked as its parent ended
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    def _note_descendants(self) -> None:
        alive = filter(psutil.Process.is_running, self.descendants)
        self.descendants = {*alive, *psutil.Process().children(recursive=True)}

    def _log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def _fail(self, name: str) -> NoReturn:
        ending = "\n".join(self._log(name).read_text(errors="replace").splitlines()[-5:])
        raise EgesError(
            f"{name} ended with status {self.running[name].returncode}. "
            f"The last lines of {self._log(name)}:\n{ending}"
        )


@contextmanager
def supervised(environment: dict[str, str], logs: Path) -> Iterator[Processes]:
    """Ctrl-C, SIGTERM and a closed terminal all leave the block quietly."""
    processes = Processes(environment, logs)
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield processes
    finally:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not leave half of them
        with suppress(OSError):  # the terminal may be gone
            messages.print("Stopping...")
        processes.stop()
