"""The benchmarks import, and report missed targets outside their tables. Nothing is timed."""

import importlib
import pkgutil
import re

import pytest

import benchmarks
from benchmarks.__main__ import PAGE_PATH, replace_section
from benchmarks.harness import Table, create_ratio, main

MODULE_NAMES = [module.name for module in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")]


@pytest.mark.parametrize("name", MODULE_NAMES)
def test_module_imports(name):
    module = importlib.import_module(name)
    for attribute in dir(module):
        getattr(module, attribute)  # resolves a lazy import
    assert module.__doc__


def test_missed_target_fails_the_command_but_is_not_in_the_table(monkeypatch, capsys):
    table = Table("Speed", "Method.", ["Learner", "Ratio"])
    table.add("fast", create_ratio(9, at_least=8))
    table.add("slow", create_ratio(7, at_least=8))
    monkeypatch.setattr("sys.argv", ["benchmark"])
    with pytest.raises(SystemExit) as error:
        main(lambda quick: [table])
    assert error.value.code == "Targets missed:\n  Speed, row 2 (slow), Ratio: 7.0x, expected ≥ 8.0x"
    assert "| fast | 9.0x |\n| slow | 7.0x |" in capsys.readouterr().out


def test_replacing_a_section_keeps_the_others(tmp_path):
    path = PAGE_PATH.copy_into(tmp_path)
    replace_section(path, "auc", "New results.")
    expected = re.sub(r"(?s)(## `auc`\n\n).*?(\n\n## `)", r"\1New results.\2", PAGE_PATH.read_text())
    assert path.read_text() == expected
