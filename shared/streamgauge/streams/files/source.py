"""A cursor over the events of a file."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from itertools import zip_longest

import pyarrow as pa

from streamgauge.errors import InputError, SpecError
from streamgauge.serialization import State
from streamgauge.streams.files.byte_source import prefix_errors
from streamgauge.streams.files.formats import open_table
from streamgauge.streams.files.inference import TableSchema
from streamgauge.streams.files.paths import resolve_path
from streamgauge.streams.ordering.reordered_source import ReorderedSource, check_cursor_order
from streamgauge.streams.source import BufferedSource, Diagnostics, Source, SourceOptions, StreamInfo

_CHANGED_MESSAGE = "it changed while it was being read"


def open_file(path: str, options: SourceOptions) -> Source:
    """Open what `resolve_path` accepts. A first pass determines the classes, the length and the order."""
    if options.shuffle and options.keep_order:
        raise SpecError("give either --shuffle or --keep-order, not both")
    source = FileSource(path, options)
    if options.shuffle or source.schema.needs_time_sort:
        return ReorderedSource(source, options.seed if options.shuffle else None)
    return source


class FileSource(BufferedSource):
    """The events of a file, in the order of its rows."""

    def __init__(self, path: str, options: SourceOptions) -> None:
        self._display_name = "standard input" if path == "-" else path
        with prefix_errors(""):
            self._files = resolve_path(path, options.encoding)
        with prefix_errors(self._display_name):
            self._table = open_table(self._files.sources, self._files.sheet_name)
            if options.shuffle and self._table.label_only_index is not None:
                raise InputError("--shuffle would put late labels before their events: remove the option")
            self.schema = schema = TableSchema(self._table, options)
        self.info = StreamInfo(
            name=self._files.stream_name,
            features=schema.features,
            classes=schema.classes,
            label=schema.label_name,
            length=schema.event_count,
            left_out=schema.left_out,
        )
        self.diagnostics = Diagnostics(schema.labels.counts, schema.warnings)
        self._seek_row(0)

    def _load_block(self) -> pa.RecordBatch | None:
        try:
            with prefix_errors(self._display_name):
                return next(self._blocks, None)
        except BaseException:
            self._seek_row(self._row)  # a failed generator would report the end of the file on the next call
            raise

    def snapshot(self) -> State:
        with prefix_errors(self._display_name):
            return {"row": self._row, "content": self._fingerprint}

    def restore(self, state: State) -> None:
        with prefix_errors(self._display_name):
            if state.get("content") != self._fingerprint:
                raise InputError(
                    "it has changed since this replay began, so the replay cannot resume: "
                    "restore the earlier file, or start a new replay"
                )
            check_cursor_order(state, None)
        self._seek_row(state["row"])

    @cached_property
    def _fingerprint(self) -> str:
        sources = self._files.sources
        if not sources[0].part_name:
            return sources[0].compute_fingerprint()
        parts = [(source.part_name, source.compute_fingerprint()) for source in sources]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    def _seek_row(self, row: int) -> None:
        self._row, self._buffer, self._blocks = row, None, self._iter_blocks(row)

    def _iter_blocks(self, skip_rows: int) -> Iterator[pa.RecordBatch]:
        for chunk, row_count in zip_longest(self._table.iter_chunks(), self.schema.chunk_row_counts):
            if chunk is None or row_count is None:
                raise InputError(_CHANGED_MESSAGE)
            if skip_rows < row_count:
                block = self.schema.read_block(chunk)
                if block.num_rows != row_count:
                    raise InputError(_CHANGED_MESSAGE)
                yield block[skip_rows:]
            skip_rows = max(0, skip_rows - row_count)
