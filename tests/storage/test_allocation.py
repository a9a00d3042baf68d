import errno
import os
from pathlib import Path

import numpy as np
import pytest

from streamgauge.storage.allocation import MAX_HEAP_BYTES, StorageError, allocate_array


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMGAUGE_CACHE", str(tmp_path))


def count_mappings(directory):
    return Path("/proc/self/maps").read_text().count(f"{directory}/")


def test_large_array_is_mapped_with_no_file_name_or_descriptor(tmp_path):
    descriptor_count = len(list(Path("/proc/self/fd").iterdir()))
    small, large = (allocate_array((MAX_HEAP_BYTES + extra,), np.uint8) for extra in (0, 1))
    large[-1] = 7
    assert (small.sum(), large.sum(), count_mappings(tmp_path)) == (0, 7, 1)
    assert len(list(Path("/proc/self/fd").iterdir())) <= descriptor_count
    assert not list(tmp_path.iterdir())
    del large
    assert count_mappings(tmp_path) == 0


def test_full_disk_error_names_directory_and_setting(tmp_path, monkeypatch):
    def raise_no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", raise_no_space)
    with pytest.raises(StorageError, match=rf"80 MB .* '{tmp_path}': No space left.*STREAMGAUGE_CACHE"):
        allocate_array((10_000_000,), np.float64)


def test_allocation_without_fallocate_or_writable_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("STREAMGAUGE_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.delattr(os, "posix_fallocate")
    assert not allocate_array((MAX_HEAP_BYTES + 3,), np.uint8).any()
