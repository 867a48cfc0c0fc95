"""What several files of tests need."""

import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAM = Path(sysconfig.get_path("scripts")) / "ptxt"


def command(*words: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [PROGRAM, *words], input=text, capture_output=True, text=True, check=False, timeout=120
    )
