"""Runs passes on the PTX of each kernel that Triton compiles, through its `add_stages_inspection_hook`."""

from __future__ import annotations

import functools
import hashlib
import importlib
import sys
import uuid
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ptxt import _native
from ptxt._fingerprint import fingerprint
from ptxt._module import Module
from ptxt._pass import Pass, stages

__all__ = ["install", "uninstall"]


def install(*passes: str | Pass, optimize: bool = False) -> None:
    """From now on, runs these passes on what Triton compiles; with `optimize`, after those of `-O`.

    It takes the place of an earlier call. A hook that is not ptxt's stays, and goes first. A pass that fails, or that
    changes how a kernel is launched, fails the compile.

    The key of Triton's cache covers ptxt, the passes and their options, and the code of yours with the values that it
    names, as they are now. So call this again after changing one of those, and let a pass read no file or environment
    variable. Where a pass names something that cannot be looked into, the key is one that no other process has.
    """
    hook = _Hook(passes, optimize, _foreign_hook())
    _runtime().add_stages_inspection_hook = hook


def uninstall() -> None:
    """Undoes `install`."""
    _runtime().add_stages_inspection_hook = _foreign_hook()


def _runtime() -> Any:
    return importlib.import_module("triton.knobs").runtime


def _foreign_hook() -> Callable[..., Any] | None:
    hook: Callable[..., Any] | None = _runtime().add_stages_inspection_hook
    return hook.earlier if isinstance(hook, _Hook) else hook


@functools.cache
def _build_digest() -> str:
    """Tells apart even two builds of one version."""
    digest = hashlib.sha256()
    for file in [Path(_native.__file__), *sorted(Path(__file__).parent.glob("*.py"))]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


class _Hook:
    def __init__(
        self, passes: tuple[str | Pass, ...], optimize: bool, earlier: Callable[..., Any] | None
    ) -> None:
        self.stages, self.optimize, self.earlier = stages(passes), bool(optimize), earlier
        # A mistake in a name shows now, and not at the first compile.
        _native.check_stages(self.stages)
        code = fingerprint(sys.version, _build_digest(), self.optimize, passes) or uuid.uuid4().hex
        self.key, self.is_in_key = f"ptxt-{_native.VERSION}-{code}", False

    def __call__(self, *args: Any) -> tuple[str, str] | None:
        """Triton asks without arguments for the keys of its two caches, and with them to have its stages changed."""
        if not args:
            self.is_in_key = True
            on_disk, in_memory = self.earlier() if self.earlier else ("", "")
            return f"{on_disk}{self.key}", f"{in_memory}{self.key}"
        if not self.is_in_key:
            raise RuntimeError(
                "this Triton would cache kernels whatever the passes: upgrade it, or use `ptxt wrap`"
            )
        if self.earlier:
            self.earlier(*args)
        by_name = args[1]
        if "ptx" not in by_name:
            raise RuntimeError("ptxt is installed in Triton, but this backend makes no PTX")
        make_ptx = by_name["ptx"]
        by_name["ptx"] = lambda source, metadata: self.transform(make_ptx(source, metadata), metadata["name"])
        return None

    def transform(self, ptx: str, kernel: str) -> str:
        before = Module(ptx, name=f"{kernel}.ptx")
        after = Module._of(before._native.run_passes(self.optimize, self.stages, test_each=False))
        if kernel not in after.functions or kernel in after._native.rescheduled_kernels():
            raise RuntimeError(f"the passes change how `{kernel}` is launched, which Triton cannot follow")
        for warning in after.warnings:
            warnings.warn_explicit(warning.message, RuntimeWarning, after.name, warning.line or 0)
        return after.to_ptx()
