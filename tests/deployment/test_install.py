"""The wheel does not depend on the checkout."""

import subprocess
import sys
import zipfile

from tests.deployment.compose import ROOT


def test_wheel_contains_all_package_files(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, ROOT], check=True
    )
    (wheel,) = tmp_path.glob("streamgauge-*.whl")
    sources = {
        path.relative_to(ROOT / top).as_posix()
        for top in ("shared", "services")
        for path in (ROOT / top).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == sources
