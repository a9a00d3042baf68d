"""The contract between the runtime and a service."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from streamgauge.serialization import Blobs, State
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.runtime.records import ConsumerRecord

Topic = Literal["events", "predictions", "metrics", "alerts", "state", "blobs", "dead-letters"]


class OutputRecord(NamedTuple):
    """A record to write. It goes to the home partition of `stream`, which is also its key."""

    topic: Topic
    stream: str
    value: bytes
    headers: Mapping[str, bytes]


class Stateful(Protocol):
    """State is divided into named parts: one per stream, and "" for the rest."""

    def snapshot(self) -> Mapping[str, State]:
        """Return the parts that have changed since the last call or `restore`."""

    def restore(self, parts: Mapping[str, State]) -> None:
        """Load every part. Called at most once, on a new instance."""

    def collect_samples(self) -> Mapping[str, Sequence[MetricSample]]:
        """Return, by part, the values that may have changed since the last call. Called after a commit."""


class Processor(Stateful, Protocol):
    """A deterministic function of the records in one input partition.

    Two members are optional:

    - `limit_batch(records) -> int` returns how many leading records (at least 1) the next `process` call
      receives. The rest are offered again after the commit. It is also called during a replay.
    - `needs_snapshot`, if true after `process`, commits a snapshot with that batch. Set it after a state
      change that a replay would not reproduce, and clear it in `snapshot`.
    """

    def process(self, records: Sequence[ConsumerRecord]) -> list[OutputRecord]: ...

    def finish_recovery(self) -> list[OutputRecord]:
        """Switch from the snapshot's settings to the current ones. Called once, after any replay.

        The runtime commits a snapshot with these records, or at the latest with the next input that it
        commits, so a replay always runs under the settings of the run that it repeats.
        """


@runtime_checkable
class LargeStateProcessor(Processor, Protocol):
    """A processor whose state, or whose output for one record, may exceed memory and one transaction."""

    @property
    def has_deferred_work(self) -> bool:
        """While true, the runtime calls `process_deferred` instead of `process` or `finish_recovery`.

        Deferred work is part of the state: the runtime commits a snapshot with each chunk of it.
        """

    def process_deferred(self) -> list[OutputRecord]:
        """Return the next chunk of the output of records that `process` has already received."""

    def list_blobs(self, part: str) -> Blobs:
        """Return all blobs of a part that `snapshot` has just returned."""

    def restore_blob(self, part: str, blob: State) -> None:
        """Called after `restore` for each blob, in the order in which they were first listed."""


class Producer(Stateful, Protocol):
    """A service with no input topic. Its snapshot is committed with every batch."""

    def produce_records(self) -> list[OutputRecord] | None:
        """Return the records that are due, possibly none, or None after the end. It does not block."""
