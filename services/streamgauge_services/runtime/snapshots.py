"""A service's state on the state topic: compressed parts in chunks, and a manifest with their checksum.

Keys are `SERVICE/manifest` and `SERVICE/CHUNK/STREAM`. They contain no snapshot id, so compaction leaves
one snapshot, and a part that has not changed need not be written again.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow

from streamgauge.serialization import State, from_bytes, to_bytes
from streamgauge_services.runtime.log import Log, LogError, ProducerRecord, encode_key

FORMAT = 1
CHUNK_BYTES = 512 << 10
DIGEST_BYTES = 32
_LENGTH_BYTES = 8


class RecoveryError(LogError):
    """Continuing would lose or duplicate records."""

    def __init__(self, service: str, partition: int, cause: str) -> None:
        super().__init__(
            f"{service} cannot recover partition {partition}: {cause}. It stops to avoid wrong "
            "results; to start from empty state, use another prefix or state directory"
        )


class Snapshot(NamedTuple):
    offset: int  # of the first input record that it does not reflect
    is_final: bool  # taken at a clean stop, so nothing was committed after it
    parts: Mapping[str, State]


class _PartDigest(NamedTuple):
    digest: bytes
    size: int


class SnapshotStore:
    """The snapshot of one service on one partition. After a failed commit, create a new store."""

    def __init__(self, log: Log, service: str, partition: int) -> None:
        self._log = log
        self._service = service
        self._partition = partition
        self._prefix = f"{service}/".encode()
        self._stored: dict[bytes, _PartDigest] = {}

    @property
    def size(self) -> int:
        return sum(part.size for part in self._stored.values())

    def load(self) -> Snapshot | None:
        latest = {
            record.key.removeprefix(self._prefix): record.value
            for record in self._log.read("state", self._partition)
            if record.key and record.key.startswith(self._prefix)
        }
        values = {key: value for key, value in latest.items() if value is not None}
        if not values:
            return None
        try:
            return self._decode_snapshot(values)
        except (KeyError, TypeError, ValueError) as error:
            raise self._create_error("its snapshot is corrupt: invalid manifest or key") from error

    def encode_changes(self, parts: Mapping[str, State]) -> list[ProducerRecord]:
        """Return the records of the parts that differ from those stored. A manifest must follow them."""
        records = []
        for stream, state in parts.items():
            name, blob = encode_key(stream), encode_part(state)
            previous = self._stored.get(name, _PartDigest(b"", 0))
            self._stored[name] = _PartDigest(blob[:DIGEST_BYTES], len(blob))
            if self._stored[name] != previous:
                for index, start in enumerate(range(0, max(len(blob), previous.size), CHUNK_BYTES)):
                    chunk = blob[start : start + CHUNK_BYTES] or None
                    records.append(self._create_record(b"%d/%b" % (index, name), chunk))
        return records

    def encode_manifest(self, offset: int, is_final: bool = False) -> ProducerRecord:
        fields: dict[str, object] = {
            "format": FORMAT,
            "offset": offset,
            "final": is_final,
            "partitions": self._log.get_partition_count("state"),
            "parts": len(self._stored),
        }
        fields["sha256"] = self._compute_checksum(fields)
        return self._create_record(b"manifest", json.dumps(fields).encode())

    def _decode_snapshot(self, values: dict[bytes, bytes]) -> Snapshot:
        fields = json.loads(values.pop(b"manifest"))
        if fields["format"] != FORMAT:
            raise LogError(
                f"the snapshot of {self._service} has format {fields['format']}, "
                f"and this release reads {FORMAT}: upgrade it"
            )
        chunks: dict[bytes, dict[int, bytes]] = defaultdict(dict)
        for key, value in values.items():
            index, name = key.split(b"/", 1)
            chunks[name][int(index)] = value
        blobs = {}
        for name, part_chunks in chunks.items():
            stream = name.decode(errors="surrogatepass")
            blob = blobs[stream] = b"".join(part_chunks[index] for index in sorted(part_chunks))
            digest = compute_digest(blob)
            self._stored[name] = _PartDigest(digest, len(blob))
            if digest != blob[:DIGEST_BYTES]:
                raise self._create_error(f"its snapshot is corrupt: stream {stream!r} fails its checksum")
        if fields.pop("sha256") != self._compute_checksum(fields):
            raise self._create_error("its snapshot is corrupt: the parts do not match the manifest")
        if fields["partitions"] != (count := self._log.get_partition_count("state")):
            raise self._create_error(f"the topics had {fields['partitions']} partitions and now have {count}")
        parts = {stream: decode_part(blob) for stream, blob in blobs.items()}
        return Snapshot(fields["offset"], fields["final"], parts)

    def _compute_checksum(self, fields: Mapping[str, object]) -> str:
        """One digest of all parts, so that the manifest's size is independent of the stream count."""
        checksum = hashlib.sha256(json.dumps(fields, sort_keys=True).encode())
        for name in sorted(self._stored):
            checksum.update(b"%d/%b%b" % (len(name), name, self._stored[name].digest))
        return checksum.hexdigest()

    def _create_record(self, key: bytes, value: bytes | None) -> ProducerRecord:
        return ProducerRecord("state", self._partition, self._prefix + key, value, {})

    def _create_error(self, cause: str) -> RecoveryError:
        return RecoveryError(self._service, self._partition, cause)


def encode_part(state: State) -> bytes:
    """Concatenate the SHA-256 of the rest, the uncompressed length and a Zstandard frame."""
    uncompressed = to_bytes(state)
    body: bytes = len(uncompressed).to_bytes(_LENGTH_BYTES, "little") + pyarrow.compress(
        uncompressed, "zstd", asbytes=True
    )
    return hashlib.sha256(body).digest() + body


def compute_digest(blob: bytes) -> bytes:
    """Recompute the digest that an intact result of `encode_part` starts with."""
    return hashlib.sha256(memoryview(blob)[DIGEST_BYTES:]).digest()


def decode_part(blob: bytes) -> State:
    body = memoryview(blob)[DIGEST_BYTES:]
    length = int.from_bytes(body[:_LENGTH_BYTES], "little")
    return from_bytes(pyarrow.decompress(body[_LENGTH_BYTES:], length, "zstd", asbytes=True))
