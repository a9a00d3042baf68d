import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamgauge

CALLER = """
from streamgauge.callee import get_constant
from streamgauge.kernel import kernel

@kernel
def call():
    return get_constant()
"""
CALLEE = "from streamgauge.kernel import inline\n\n@inline\ndef get_constant():\n    return {}\n"
PRINT_RESULT_AND_CACHE_HITS = "from streamgauge.caller import call; print(call(), len(call.stats.cache_hits))"

ACCESSORS = """
import numpy as np
from streamgauge.kernel import inline, kernel, routine
from streamgauge.simd import load, store, sum_lanes

@inline
def read_inline(values, index):
    return values[index]

@routine
def read_routine(values, index):
    return values[index]

@kernel
def access(values, kind, index):
    if kind == 0:
        return values[index]
    if kind == 1:
        return read_inline(values, index)
    if kind == 2:
        return read_routine(values, index)
    if kind == 3:
        return sum_lanes(load(values, index))
    store(values, index, 0.0)
    return 0.0

def is_caught(kind, index):
    try:
        access(np.zeros(48)[16:32], kind, index)  # a view, so that an unchecked access is harmless
    except IndexError:
        return True
    return False
"""
VALID_ACCESSES = [(0, 15), (1, 15), (2, 15), (3, -1), (3, 9), (4, 0), (4, 8)]
INVALID_ACCESSES = [(0, 16), (1, 16), (2, 16), (3, -2), (3, 10), (4, -1), (4, 9)]


@pytest.fixture
def package(tmp_path):
    """A copy of the compilation modules, to which a test adds kernels."""
    directory = tmp_path / "streamgauge"
    directory.mkdir()
    (directory / "__init__.py").touch()
    for name in ("kernel.py", "simd.py", "arrays.py"):
        shutil.copy(Path(streamgauge.__file__).with_name(name), directory)
    return directory


def run_python(package, code, **variables):
    environment = os.environ | {"STREAMGAUGE_CACHE": str(package.parent / "cache")} | variables
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=package.parent, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def test_cache_is_invalidated_by_a_callee_in_another_file_and_is_optional(package):
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text(CALLEE.format(1))
    assert run_python(package, PRINT_RESULT_AND_CACHE_HITS) == ["1", "0"]
    assert run_python(package, PRINT_RESULT_AND_CACHE_HITS) == ["1", "1"]
    (package / "callee.py").write_text(CALLEE.format(22))
    assert run_python(package, PRINT_RESULT_AND_CACHE_HITS) == ["22", "0"]
    unwritable = str(package / "kernel.py" / "cache")
    assert run_python(package, PRINT_RESULT_AND_CACHE_HITS, STREAMGAUGE_CACHE=unwritable) == ["22", "0"]


def test_bounds_checking_catches_out_of_range_indices_and_has_its_own_cache(package):
    (package / "accessors.py").write_text(ACCESSORS)
    accesses = VALID_ACCESSES + INVALID_ACCESSES
    code = f"from streamgauge.accessors import is_caught; print(*(is_caught(*each) for each in {accesses}))"
    assert run_python(package, code, NUMBA_BOUNDSCHECK="0") == ["False"] * len(accesses)
    expected = [str(access in INVALID_ACCESSES) for access in accesses]
    assert run_python(package, code, NUMBA_BOUNDSCHECK="1") == expected
    assert run_python(package, code, NUMBA_BOUNDSCHECK="0") == ["False"] * len(accesses)
