"""Every docstring example in the source runs and prints what it shows."""

import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULE_NAMES = sorted(
    ".".join(path.relative_to(directory).with_suffix("").parts).removesuffix(".__init__")
    for directory in (ROOT / "shared", ROOT / "services")
    for path in directory.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", MODULE_NAMES)
def test_examples_run(name):
    module = importlib.import_module(name)
    result = doctest.testmod(module, verbose=False)
    assert result.failed == 0
    # doctest skips objects that it does not recognise, such as kernels.
    assert result.attempted == Path(module.__file__).read_text(encoding="utf-8").count(">>> ")
