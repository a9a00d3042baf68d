"""The large, immutable pieces of a snapshot. They have a topic of their own, which only their owner reads.

Keys are `SERVICE/DIGEST/CHUNK`, so no write replaces a blob that the committed snapshot needs, and new
blobs can be committed ahead of the snapshot whose index lists them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from streamgauge.serialization import Blobs, State
from streamgauge_services.runtime.log import Log, ProducerRecord
from streamgauge_services.runtime.snapshots import (
    CHUNK_BYTES,
    DIGEST_BYTES,
    RecoveryError,
    compute_digest,
    decode_part,
    encode_part,
)

INDEX_PART = "\0blobs"  # cannot collide with a stream's name


class _BlobAddress(NamedTuple):
    digest: str
    size: int

    @property
    def chunk_count(self) -> int:
        return -(-self.size // CHUNK_BYTES)


class BlobStore:
    """The blobs of one service on one partition. After a failed commit, create a new store."""

    def __init__(self, log: Log, service: str, partition: int, index: State | None = None) -> None:
        self._log, self._service, self._partition = log, service, partition
        self._prefix = f"{service}/".encode()
        self._index = {
            part: {name: _BlobAddress(*address) for name, address in addresses.items()}
            for part, addresses in (index or {}).items()
        }
        self._obsolete_keys: set[bytes] = set()
        self._is_index_changed = False

    @property
    def size(self) -> int:
        return sum(address.size for addresses in self._index.values() for address in addresses.values())

    def load(self) -> Iterator[tuple[str, State] | None]:
        """Yield each indexed blob with its part, in the order written, and None for any other record."""
        unread = {a.digest: a for addresses in self._index.values() for a in addresses.values()}
        indexed_digests = set(unread)
        chunks: dict[str, dict[int, bytes]] = defaultdict(dict)
        for record in self._log.read("blobs", self._partition):
            if not (record.key and record.key.startswith(self._prefix)):
                continue
            digest, _, number = record.key.removeprefix(self._prefix).decode(errors="replace").partition("/")
            if record.value is None:
                self._obsolete_keys.discard(record.key)
            elif digest not in indexed_digests:  # deleted later, or its snapshot was never committed
                self._obsolete_keys.add(record.key)
            elif digest in unread and number.isdecimal():
                chunks[digest][int(number)] = record.value
                if len(chunks[digest]) == unread[digest].chunk_count:
                    yield self._decode_blob(unread.pop(digest), chunks.pop(digest))
                    continue
            yield None
        if unread:
            raise self._create_error(f"the blobs topic lacks {len(unread):,} of its blobs")

    def encode_new_blobs(self, blobs_by_part: Mapping[str, Blobs]) -> Iterator[list[ProducerRecord]]:
        """Replace the blobs of these parts, and yield the records of each one that is not yet stored."""
        for part, blobs in blobs_by_part.items():
            previous, current = self._index.pop(part, {}), {}
            for name, read_blob in blobs.items():
                if name in previous:
                    current[name] = previous.pop(name)
                    continue
                data = encode_part({"part": part, "name": name, "state": read_blob()})
                address = current[name] = _BlobAddress(data[:DIGEST_BYTES].hex(), len(data))
                keys, self._is_index_changed = self._list_keys(address), True
                self._obsolete_keys.difference_update(keys)
                yield [
                    self._create_record(key, data[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES])
                    for number, key in enumerate(keys)
                ]
            for address in previous.values():
                self._obsolete_keys.update(self._list_keys(address))
                self._is_index_changed = True
            if current:
                self._index[part] = current

    def encode_tombstones(self) -> list[ProducerRecord]:
        """Return the deletions, which must be committed atomically with the index."""
        keys, self._obsolete_keys = sorted(self._obsolete_keys), set()
        return [self._create_record(key, None) for key in keys]

    def snapshot(self) -> Mapping[str, State]:
        """Return the index as a part of the snapshot, if it has changed."""
        is_changed, self._is_index_changed = self._is_index_changed, False
        return {INDEX_PART: self._index} if is_changed else {}

    def _decode_blob(self, address: _BlobAddress, chunks: dict[int, bytes]) -> tuple[str, State]:
        data = b"".join(chunks[number] for number in sorted(chunks))
        if compute_digest(data).hex() != address.digest:
            raise self._create_error(f"blob {address.digest} fails its checksum")
        blob = decode_part(data)
        return blob["part"], blob["state"]

    def _list_keys(self, address: _BlobAddress) -> list[bytes]:
        return [self._prefix + f"{address.digest}/{number}".encode() for number in range(address.chunk_count)]

    def _create_record(self, key: bytes, value: bytes | None) -> ProducerRecord:
        return ProducerRecord("blobs", self._partition, key, value, {})

    def _create_error(self, cause: str) -> RecoveryError:
        return RecoveryError(self._service, self._partition, f"its snapshot is corrupt: {cause}")
