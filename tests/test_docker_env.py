"""docker/make-env, against the variables that the Compose file requires."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

DOCKER = Path(__file__).parents[1] / "docker"


def test_the_env_file_has_a_fresh_private_value_for_all_that_compose_requires(project):
    def make_env(folder):
        folder.mkdir(exist_ok=True)
        script = shutil.copy(DOCKER / "make-env", folder)
        done = subprocess.run([sys.executable, script, project.folder], capture_output=True)
        lines = (folder / ".env").read_text().splitlines()
        return done.returncode, dict(line.split("=", 1) for line in lines)

    (_, one), (_, other) = (make_env(project.folder / name) for name in "ab")
    required = set(re.findall(r"\$\{(\w+):\?", (DOCKER / "compose.yaml").read_text()))
    assert {name for name in required if one[name] == other[name]} == {"EGES_DATA"}
    assert (project.folder / "a/.env").stat().st_mode & 0o077 == 0
    assert make_env(project.folder / "a") == (1, one)
