"""Refuses a replay whose name belongs to a running stream, before anything is written."""

from contextlib import suppress

from streamgauge.errors import InputError, SpecError
from streamgauge_services.messages import events
from streamgauge_services.runtime.log import Log, encode_key, get_home_partition
from streamgauge_services.runtime.snapshots import RecoveryError, Snapshot, SnapshotStore

_LOAD_ATTEMPTS = 5


def check_name_is_free(log: Log, name: str, service: str) -> None:
    """`service` holds the replay's own cursor: with one, the stream is this replay's."""
    if _load_snapshot(log, service, 0):
        return
    partition = get_home_partition(name, log.get_partition_count("events"))
    # The classifier commits a snapshot whenever a stream begins or ends.
    snapshot = _load_snapshot(log, "classifier", partition)
    if bool(snapshot.parts.get(name, {}).get("scorer")) if snapshot else _has_open_events(log, name):
        raise SpecError(
            f"a stream called '{name}' is running, and the replay would reset it: give it another --name"
        )


def _load_snapshot(log: Log, service: str, partition: int) -> Snapshot | None:
    for _ in range(_LOAD_ATTEMPTS - 1):
        with suppress(RecoveryError):  # its owner may commit while it is read
            return SnapshotStore(log, service, partition).load()
    return SnapshotStore(log, service, partition).load()


def _has_open_events(log: Log, name: str) -> bool:
    """Whether the events topic has records of the stream, and no `end` after them."""
    is_open, key = False, encode_key(name)
    for record in log.read("events"):
        if record.key == key or events.is_json(record.headers):
            with suppress(InputError):
                stream, message = events.decode(record)
                is_open = not isinstance(message, events.EndOfStream) if stream == name else is_open
    return is_open
