"""Writes tables and streams. A file appears under its name only once it is complete."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow import parquet

from streamgauge.errors import InputError, SpecError, StreamgaugeError
from streamgauge.schema.blocks import BLOCK_VALUES
from streamgauge.schema.cells import Column, Kind
from streamgauge.schema.text import mask_missing
from streamgauge.streams.files.formatting import ARFF, CSV, JSON
from streamgauge.streams.files.table import deduplicate_names
from streamgauge.streams.source import StreamInfo

BatchWriter = Callable[[pa.RecordBatch], None]
_FormatOpener = Callable[[pa.NativeFile, pa.Schema], AbstractContextManager[BatchWriter]]

_CATEGORY = pa.dictionary(pa.int32(), pa.string())


def write_file(info: StreamInfo, blocks: Iterable[pa.RecordBatch], path: str | Path) -> int:
    """Write the features, then `label`, as .csv, .arff, .parquet or .jsonl. Returns the number of rows."""
    label, *names = (
        column.name
        for column in deduplicate_names([Column("label"), *(Column(f.name) for f in info.features)])
    )
    types = [_CATEGORY if feature.categorical else pa.float64() for feature in info.features]
    schema = pa.schema([*zip(names, types, strict=True), (label, _CATEGORY)], {"stream": info.name})
    row_count = 0
    formats: dict[str, _FormatOpener] = {
        ".csv": _open_labelled_csv,
        ".arff": _open_arff,
        ".parquet": _open_parquet,
        ".jsonl": _open_jsonl,
    }
    with open_writer(Path(path), schema, formats) as write:
        for block in blocks:
            if block["features"].null_count:
                raise InputError(f"'{info.name}' has late labels, which a table cannot hold")
            labels = mask_missing(block["label"].cast(pa.string()), Kind.CATEGORY)
            write(pa.record_batch([*block["features"].flatten(), labels], schema.names).cast(schema))
            row_count += block.num_rows
    return row_count


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds and is deleted otherwise."""
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a directory" if path.is_dir() else f"there is no directory {str(path.parent)!r}"
        raise SpecError(f"cannot write {str(path)!r}: {cause}")
    target = path.resolve()
    temporary_path = target.with_name(f".streamgauge-{uuid.uuid4().hex}.partial")
    try:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file)  # network file systems report a full disk only here
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    except OSError as error:
        raise StreamgaugeError(f"cannot write {str(path)!r}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


@contextmanager
def open_writer(
    path: Path, schema: pa.Schema, formats: Mapping[str, _FormatOpener] | None = None
) -> Iterator[BatchWriter]:
    """Yield a function that appends a batch to `path`. `formats` is by suffix; by default CSV and Parquet."""
    formats = formats or {".csv": _open_csv, ".parquet": _open_parquet}
    name = path.name.lower()
    open_format = formats.get(Path(name.removesuffix(".gz")).suffix)
    if open_format is None:
        raise SpecError(f"cannot write {str(path)!r}: its name must end in {' or '.join(formats)}")
    with (
        write_atomically(path) as temporary_path,
        pa.output_stream(temporary_path, compression="gzip" if name.endswith(".gz") else None) as file,
        open_format(file, schema) as write,
    ):
        yield lambda batch: write(batch) if batch.num_rows else None


@contextmanager
def _open_csv(file: pa.NativeFile, schema: pa.Schema) -> Iterator[BatchWriter]:
    file.write((",".join(map(CSV.quote_text, schema.names)) + "\n").encode())
    yield lambda batch: file.write(CSV.format_lines(batch.columns))


@contextmanager
def _open_labelled_csv(file: pa.NativeFile, schema: pa.Schema) -> Iterator[BatchWriter]:
    """A missing label is written as NA, so that an event with no values is not a blank row."""
    with _open_csv(file, schema) as write:
        label_index = len(schema) - 1
        yield lambda batch: write(
            batch.set_column(label_index, "label", batch[label_index].cast(pa.string()).fill_null("NA"))
        )


@contextmanager
def _open_jsonl(file: pa.NativeFile, schema: pa.Schema) -> Iterator[BatchWriter]:
    keys = [f"{',' if index else '{'}{JSON.quote_text(name)}:" for index, name in enumerate(schema.names)]
    yield lambda batch: file.write(JSON.format_lines(batch.columns, keys, "}\n"))


@contextmanager
def _open_arff(file: pa.NativeFile, schema: pa.Schema) -> Iterator[BatchWriter]:
    # The header lists every category, so it can be written only after the last row.
    categories: dict[str, dict[str, None]] = {field.name: {} for field in schema if field.type == _CATEGORY}
    with tempfile.TemporaryFile() as body:

        def write(batch: pa.RecordBatch) -> None:
            for name, values in categories.items():
                values.update(dict.fromkeys(pc.unique(batch[name]).drop_null().to_pylist()))
            body.write(ARFF.format_lines(batch.columns))

        yield write
        header = [f"@relation {ARFF.quote_text(schema.metadata[b'stream'].decode())}", ""]
        for name in schema.names:
            values = ",".join(map(ARFF.quote_text, categories.get(name, ())))
            type_name = f"{{{values}}}" if name in categories else "numeric"
            header.append(f"@attribute {ARFF.quote_text(name)} {type_name}")
        file.write("\n".join([*header, "", "@data", ""]).encode())
        body.seek(0)
        shutil.copyfileobj(body, file)


@contextmanager
def _open_parquet(file: pa.NativeFile, schema: pa.Schema) -> Iterator[BatchWriter]:
    # Each write is a row group, and many small row groups make a file slow and large.
    buffered: list[pa.RecordBatch] = []
    row_count = 0
    dictionary_columns = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(file, schema, use_dictionary=dictionary_columns) as writer:

        def write(batch: pa.RecordBatch) -> None:
            nonlocal row_count
            buffered.append(batch.cast(schema))
            row_count += batch.num_rows
            if row_count * len(schema) >= 4 * BLOCK_VALUES or len(buffered) >= 4096:
                writer.write_table(pa.Table.from_batches(buffered))
                buffered.clear()
                row_count = 0

        yield write
        if buffered:
            writer.write_table(pa.Table.from_batches(buffered))
