"""Imports run one way: down this list, and never from the library to the services."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = {
    ROOT / "services/streamgauge_services": [
        {"__main__"},
        {"cli"},
        {"pipeline"},
        {"workers", "stored_run"},
        {"generator", "classifier", "metrics", "ingest"},
        {"config", "messages", "stateful", "compile_notice", "warmup"},
        {"runtime"},
        {"observability"},
    ],
    ROOT / "shared/streamgauge": [
        {"reproduce", "report", "conformance"},
        {"evaluation"},
        {"alerting", "profiling"},
        {"learners"},
        {"detectors", "metrics", "streams"},
        {"schema", "migrations", "storage"},
    ],
}
NOT_FOR_THE_LIBRARY = {
    "streamgauge_services",
    "confluent_kafka",
    "prometheus_client",
    "time",
    "socket",
    "typer",
}


def iter_imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: the kernel cache follows absolute imports only"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("package", LAYERS, ids=lambda package: package.name)
def test_a_part_imports_only_from_the_layers_below_it(package):
    depth = {part: level for level, parts in enumerate(LAYERS[package]) for part in parts}
    assert {path.parent.name for path in package.glob("*/__init__.py")} <= depth.keys()
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for top, part, *_ in (name for name in iter_imports(path) if len(name) > 1):
            if top == package.name and part != own and part in depth:
                assert depth[part] > depth.get(own, len(depth)), f"{path} imports {part}"


def test_modules_import_no_cycle():
    """Lazy and function-level imports count too. The sorter raises CycleError, which lists the modules."""
    paths = {
        path.relative_to(package.parent).with_suffix("").parts: path
        for package in LAYERS
        for path in package.rglob("*.py")
    }
    paths = {name[:-1] if name[-1] == "__init__" else name: path for name, path in paths.items()}
    graph = {
        module: {name if name in paths else name[:-1] for name in map(tuple, iter_imports(path))}
        & paths.keys()
        for module, path in paths.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)


def test_no_class_name_is_defined_twice():
    names = Counter(
        node.name
        for package in LAYERS
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_the_library_knows_nothing_of_kafka_prometheus_or_the_clock():
    for path in (ROOT / "shared").rglob("*.py"):
        assert not {name[0] for name in iter_imports(path)} & NOT_FOR_THE_LIBRARY, path


def test_help_loads_nothing_heavy():
    code = "import sys, streamgauge_services.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numba", "pyarrow", "plotly", "confluent_kafka", "pydantic"} & set(loaded)
