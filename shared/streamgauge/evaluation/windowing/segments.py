"""Codes for a stream's segments, up to a limit."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from streamgauge.arrays import Ints

NO_SEGMENT, OTHER_SEGMENTS = "(none)", "(other)"


class SegmentCodes:
    """The first `limit` values to arrive get a code each; the rest share one. Code 0 is no segment."""

    def __init__(self, limit: int, names: Iterable[str] = (NO_SEGMENT, OTHER_SEGMENTS)) -> None:
        self.codes = {name: code for code, name in enumerate(names)}
        self._limit = limit + 2

    def encode(self, segments: pa.Array) -> Ints:
        if len(segments) < 64:
            return np.array([self._get_code(name) for name in segments.to_pylist()], np.int64)
        # A dictionary that came with the block need not be in order of arrival.
        encoded = segments.cast(pa.string()).dictionary_encode(null_encoding="encode")
        codes = np.array([self._get_code(name) for name in encoded.dictionary.to_pylist()], np.int64)
        return codes.take(np.asarray(encoded.indices, np.int64))

    def _get_code(self, name: str | None) -> int:
        if name is None:
            return 0
        if len(self.codes) < self._limit:
            return self.codes.setdefault(name, len(self.codes))
        return self.codes.get(name, 1)
