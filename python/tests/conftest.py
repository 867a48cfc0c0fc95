"""The tests run against the installed package, and take only their inputs from the checkout."""

from pathlib import Path

import pytest

import ptxt


@pytest.fixture
def kernels() -> Path:
    return Path(__file__).parents[2] / "examples/kernels"


@pytest.fixture
def saxpy(kernels: Path) -> ptxt.Module:
    return ptxt.Module.read(kernels / "saxpy.ptx")
