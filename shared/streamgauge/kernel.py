"""Decorators that compile kernels with Numba, and their on-disk cache.

Reference counting dominates the cost of small Numba functions, so it is disabled. A kernel therefore cannot
allocate, and neither `a[:] = b` nor `.sort()` compiles in one. Set `NUMBA_BOUNDSCHECK=1` to make an
out-of-range index raise IndexError.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba

_SOURCE_ROOT = Path(__file__).parent.parent
_NUMBA_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_IMPORT_PATTERN = re.compile(r"^from (streamgauge[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls."""
    return _compile(function)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a small, hot function into each kernel that calls it. Python must not call it."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def routine[F: Callable[..., Any]](function: F) -> F:
    """Compile a large or rarely run function once, for kernels to call. Python must not call it."""
    return _compile(function, no_cpython_wrapper=True)


def _compile[F: Callable[..., Any]](function: F, **options: bool) -> F:
    directory = _get_cache_directory(Path(function.__code__.co_filename))
    # Numba reads CACHE_DIR at decoration time; restore it for other users of Numba in this process.
    previous_directory, numba.config.CACHE_DIR = numba.config.CACHE_DIR, directory
    try:
        return cast(F, numba.njit(cache=bool(directory), **_NUMBA_OPTIONS, **options)(function))
    finally:
        numba.config.CACHE_DIR = previous_directory


@cache
def _get_cache_directory(source: Path) -> str:
    """Return the cache directory for a source file, or "" if it is not writable.

    Numba's own cache key ignores callees in other files and the bounds-checking setting, so the directory
    name covers the source's transitive imports and that setting.
    """
    visited, pending = set(), [source]
    while pending:
        if (path := pending.pop()) not in visited:
            visited.add(path)
            pending += _scan_source(path)[1]
    digest = hashlib.sha256(b"".join(sorted(_scan_source(path)[0] for path in visited))).hexdigest()[:16]
    if numba.config.BOUNDSCHECK:
        digest += "-boundscheck"
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    root = os.environ.get("STREAMGAUGE_CACHE") or Path(user_cache, "streamgauge")
    directory = Path(root, "kernels", digest)
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError:
        return ""
    return str(directory) if os.access(directory, os.W_OK) else ""


@cache
def _scan_source(source: Path) -> tuple[bytes, list[Path]]:
    """Return the digest of a source file and the library files that it imports."""
    text = source.read_text(encoding="utf-8")
    candidates = []
    for module, names in _IMPORT_PATTERN.findall(text):
        base = _SOURCE_ROOT.joinpath(*module.split("."))
        candidates.append(base.with_suffix(".py"))
        if base.is_dir():
            candidates += [base / f"{name}.py" for name in re.findall(r"\w+", names)]
    return hashlib.sha256(text.encode()).digest(), [path for path in candidates if path.is_file()]
