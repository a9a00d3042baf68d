"""Reads the files that `write_format_1.py` wrote."""

import lzma
from pathlib import Path


def read_fixture(name):
    return lzma.decompress((Path(__file__).parent / "format_1" / f"{name}.xz").read_bytes())
