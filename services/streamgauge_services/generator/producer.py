"""The generator's work: several replays, side by side."""

import logging
from collections.abc import Sequence

from streamgauge.errors import SpecError
from streamgauge.serialization import State
from streamgauge_services.generator.replay import Replay, ReplaySource
from streamgauge_services.observability.samples import MetricSample
from streamgauge_services.runtime.processor import OutputRecord
from streamgauge_services.stateful import SHARED, StatefulService

_logger = logging.getLogger(__name__)

MAX_PRODUCE_BYTES = 8 << 20


class GeneratorProducer(StatefulService):
    def __init__(self, sources: Sequence[ReplaySource], run: State | None = None) -> None:
        """`run` describes the one `streamgauge run` that this log belongs to, if any."""
        super().__init__()
        self.run = run
        self.replays = {source.name: Replay(source) for source in sources}
        if len(self.replays) < len(sources):
            names = [source.name for source in sources]
            raise SpecError(f"two sources are both called '{max(names, key=names.count)}'; give each a name")

    def produce_records(self) -> list[OutputRecord] | None:
        running_names = [name for name, replay in self.replays.items() if not replay.has_ended]
        outputs, byte_count = [], 0
        for name in running_names:
            # To the back of the queue, so that a call that is cut short starves no stream.
            self.replays[name] = self.replays.pop(name)
            if records := self.replays[name].produce_records():
                self._mark_changed(name)
                outputs += records
                byte_count += sum(len(record.value) for record in records)
            if byte_count > MAX_PRODUCE_BYTES:
                break
        return outputs if running_names else None

    def _snapshot_part(self, name: str) -> State:
        return {"run": self.run} if name == SHARED else self.replays[name].snapshot()

    def _restore_part(self, name: str, state: State) -> None:
        if name not in self.replays:
            return
        source = self.replays[name].replay_source.match_identity(state["identity"])
        if state["identity"] == source.identity:
            self.replays[name] = Replay(source)
            self.replays[name].restore(state)
        else:
            _logger.warning("the source has changed, so its stream begins afresh", extra={"stream": name})

    def _collect_part_samples(self, name: str) -> list[MetricSample]:
        replay = self.replays.get(name)
        return (
            [MetricSample("generated_events_total", {"stream": name}, replay.event_count)] if replay else []
        )
