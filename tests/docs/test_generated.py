import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def test_generated_files_are_current():
    command = [sys.executable, "-m", "tools.generate", "--check"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not shutil.which("mandoc"), reason="mandoc is not installed")
@pytest.mark.parametrize("page", ["pipectl.1", "pipectl-spec.5"])
def test_manual_pages_are_clean(page):
    done = subprocess.run(["mandoc", "-T", "lint", "-W", "warning", REPOSITORY / "man" / page], capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")
