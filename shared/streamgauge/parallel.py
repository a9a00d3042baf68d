"""Thread helpers. Kernels and PyArrow release the GIL, so threads use more than one core."""

import os
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor


def get_cpu_count() -> int:
    return os.process_cpu_count() or 1


def prefetch[T](items: Iterator[T]) -> Generator[T]:
    """Compute the next item on a background thread while the caller processes the current one."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, items, None)
        while (item := future.result()) is not None:
            future = executor.submit(next, items, None)
            yield item
