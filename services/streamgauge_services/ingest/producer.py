"""Writes each outside record of each stream to the events topic exactly once, in event-time order."""

from collections.abc import Mapping, Sequence

from streamgauge.errors import SpecError
from streamgauge.serialization import State
from streamgauge_services.config.ingest import IngestConfig
from streamgauge_services.config.streams import StreamRules
from streamgauge_services.ingest.decoding import RegistryCache
from streamgauge_services.ingest.mapping import create_mappers
from streamgauge_services.ingest.reader import Subscription, TopicReader
from streamgauge_services.ingest.stream import StreamIngester, migrate_cursor
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.runtime.log import RetriableLogError
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.stateful import SHARED, StatefulService

MAX_BUFFERED_BYTES = 256 << 20  # over all streams


class IngestProducer(StatefulService):
    """Each stream's cursor is a part of its own, which stays stored while the stream is not configured."""

    def __init__(
        self, configs: Sequence[IngestConfig], readers: Mapping[str, TopicReader], rules: StreamRules
    ) -> None:
        """`readers`, by stream, outlive the producer, which is recreated after every aborted transaction."""
        super().__init__()
        self._readers, registries = readers, RegistryCache()
        for reader in set(readers.values()):
            reader.close()
        self._streams = {
            config.stream: StreamIngester(
                config,
                create_mappers(config, rules.get_settings(config.stream), registries),
                readers[config.stream].tracker,
                rules.get_settings(config.stream).assume_negative is not None,
            )
            for config in configs
        }

    def produce_records(self) -> list[OutputRecord]:
        self._raise_if_all_stalled()
        quota_bytes = MAX_BUFFERED_BYTES // len(self._streams)
        requests: dict[TopicReader, dict[Subscription, int]] = {
            reader: {} for reader in self._readers.values()
        }
        for reader in requests:
            reader.tracker.refresh_offsets()
        for name, stream in self._streams.items():
            self._mark_changed(name)
            requests[self._readers[name]] |= stream.select_positions(quota_bytes)
        output: list[OutputRecord] = []
        for reader, positions in requests.items():
            for subscription, batch in reader.read_batches(positions):
                output += self._streams[subscription.stream].ingest_batch(subscription, batch)
        # A stream may exceed its quota by what the others leave unused.
        total_bytes = sum(stream.merger.buffered_bytes for stream in self._streams.values())
        for stream in sorted(self._streams.values(), key=lambda item: -item.merger.buffered_bytes):
            total_bytes -= stream.merger.buffered_bytes
            output += stream.release_events(max(quota_bytes, MAX_BUFFERED_BYTES - total_bytes))
            total_bytes += stream.merger.buffered_bytes
        return output

    def _raise_if_all_stalled(self) -> None:
        """The runner recovers if any error is retriable, and otherwise stops."""
        errors = [stream.error for stream in self._streams.values() if stream.error]
        if len(errors) == len(self._streams):
            raise next((error for error in errors if isinstance(error, RetriableLogError)), errors[0])

    def _snapshot_part(self, name: str) -> State:
        return {} if name == SHARED else self._streams[name].snapshot()

    def _migrate_part(self, name: str, state: State) -> State:
        return {"unnamed_cursor": migrate_cursor(state)}

    def _restore_part(self, name: str, state: State) -> None:
        if name in self._streams:
            self._streams[name].restore(state)
        elif cursor := state.get("unnamed_cursor"):
            stream = self._find_cursor_owner(cursor["identity"])
            stream.restore(cursor)
            self._mark_changed(stream.config.stream)

    def _find_cursor_owner(self, identity: list[list[str]]) -> StreamIngester:
        """Format 1 stored one cursor, without the name of its stream."""
        owners = [stream for stream in self._streams.values() if stream.get_identity() == identity]
        if len(owners) != 1:
            raise SpecError(
                f"this log was ingested from the topics and time paths {identity}, which {len(owners)} "
                "streams under outside have; start once with the original stream alone, or use another "
                "folder or prefix"
            )
        return owners[0]

    def _collect_part_samples(self, name: str) -> list[MetricSample]:
        return list(self._streams[name].collect_samples()) if name in self._streams else []
