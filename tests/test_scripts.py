"""Every benchmark and tuning script runs in its quick form, with no data and no download."""

import os
import subprocess
import sys

import pytest

from documented import ROOT

SCRIPTS = [
    file.relative_to(ROOT).as_posix()
    for file in sorted([*ROOT.glob("benchmarks/*.py"), *ROOT.glob("tuning/*.py")])
    if '__name__ == "__main__"' in file.read_text(encoding="utf-8") and file.name != "run.py"
]


@pytest.mark.posix("the scripts are for developing fewmotion, and some fork or pin themselves to a core")
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_runs_in_its_quick_form(script, here):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(here / "no-models")}
    done = subprocess.run(
        [sys.executable, ROOT / script, "--quick"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert any(character.isdigit() for character in done.stdout)
