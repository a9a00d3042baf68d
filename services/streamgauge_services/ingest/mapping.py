"""Maps an outside record to a JSON event, by the configured paths."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from streamgauge.errors import InputError, StreamgaugeError
from streamgauge.evaluation.settings import Settings
from streamgauge_services.config.ingest import (
    KEY,
    TIMESTAMP,
    IngestConfig,
    IngestTopic,
    LabelsTopic,
    ScoresTopic,
)
from streamgauge_services.ingest.columns import select_exact_fields
from streamgauge_services.ingest.decoding import RecordDecoder, RegistryCache
from streamgauge_services.ingest.numbers import EpochDays, convert_decimals
from streamgauge_services.messages.events import MAX_INPUT_BYTES
from streamgauge_services.runtime.records import ConsumerRecord

EVENT_SEPARATOR = b"\n"  # compact JSON never contains it
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_validate_datetime = TypeAdapter(datetime).validator.validate_python
# As milliseconds and microseconds these would be in the year 5138; in the next smaller unit they are in 1973.
_MIN_MICROSECONDS, _MIN_NANOSECONDS = 10**14, 10**17
_MAX_MILLISECONDS_AHEAD = 366 * 86_400_000
_MAX_LISTED_FIELDS = 12

type _Getter = Callable[[Any, ConsumerRecord], Any]


class MappedEvent(NamedTuple):
    time: int  # microseconds since 1970
    event: bytes  # JSON; for a record with both a score and a label, two joined by `EVENT_SEPARATOR`
    score_time: int | None  # None for a label


class RecordMapper:
    """Maps the records of one topic, for its `sections`: the scores, the labels, or both in that order."""

    def __init__(
        self, stream: str, sections: list[ScoresTopic | LabelsTopic], decoder: RecordDecoder
    ) -> None:
        self._stream, self._sections, self._decoder = stream, sections, decoder
        paths = [path for section in sections for path in section.paths]
        self._getters: dict[str, _Getter] = {path: self._create_getter(path) for path in paths}
        self._has_filter = any(section.has_filter for section in sections)

    def map_record(self, record: ConsumerRecord) -> MappedEvent | None:
        """None if no section's filter selects `record`. Raises `InputError` if it must be dead-lettered."""
        try:
            value = self._decoder.decode_value(record)
            if not self._has_filter:
                return self._create_event(self._sections[0], value, record)
            events = [
                self._create_event(section, value, record)
                for section in self._sections
                if self._matches_filter(section, value, record)
            ]
        except StreamgaugeError:
            raise
        except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"the record has an invalid value: {error!r:.200}") from None
        if len(events) < 2:
            return events[0] if events else None
        score, label = events
        return MappedEvent(
            max(score.time, label.time), score.event + EVENT_SEPARATOR + label.event, score.time
        )

    def _matches_filter(self, section: IngestTopic, value: Any, record: ConsumerRecord) -> bool:
        for path, accepted_values in section.where.items():
            if _format_value(self._getters[path](value, record)) not in accepted_values:
                return False
        return all(self._getters[path](value, record) not in (None, "") for path in section.has)

    def _create_event(
        self, topic: ScoresTopic | LabelsTopic, value: Any, record: ConsumerRecord
    ) -> MappedEvent:
        time = _parse_time(self._get_required(topic.time, value, record), topic.time)
        microseconds = (time - _EPOCH) // _MICROSECOND
        if microseconds // 1000 - record.timestamp > _MAX_MILLISECONDS_AHEAD:
            raise InputError(f"'{topic.time}' is over a year after the record's Kafka timestamp")
        event = {"stream": self._stream, "id": self._get_required(topic.id, value, record), "time": time}
        if event["id"] == "":  # Protobuf's default
            raise InputError(f"the id at '{topic.id}' is empty")
        score_time = None
        if isinstance(topic, ScoresTopic):
            score_time, getters = microseconds, self._getters
            columns = {name: getters[path](value, record) for name, path in topic.columns.items()}
            if columns and list(columns.values()).count(None) == len(columns):
                raise _create_missing_path_error(next(iter(topic.columns.values())), value)
            if not isinstance(topic.features, str):
                features = {name: getters[path](value, record) for name, path in topic.features.items()}
            elif not isinstance(features := self._get_required(topic.features, value, record), dict):
                raise InputError(f"the features at '{topic.features}' must be an object")
            event["columns"], event["features"] = convert_decimals(columns), convert_decimals(features)
        else:
            has_label = topic.means is None
            event["label"] = self._get_required(topic.label, value, record) if has_label else topic.means
        data = to_json(event, inf_nan_mode="constants", bytes_mode="hex")
        if len(data) > MAX_INPUT_BYTES:
            raise InputError(f"the event would have {len(data):,} bytes; the limit is {MAX_INPUT_BYTES:,}")
        return MappedEvent(microseconds, data, score_time)

    def _get_required(self, path: str, value: Any, record: ConsumerRecord) -> Any:
        if (result := self._getters[path](value, record)) is None:
            raise _create_missing_path_error(path, value)
        return result

    def _create_getter(self, path: str) -> _Getter:
        decode_key, steps = self._decoder.decode_key, path.split(".")
        if path == TIMESTAMP:
            return lambda value, record: _EPOCH + timedelta(milliseconds=record.timestamp)
        if path == KEY:
            return lambda value, record: _unwrap_key(decode_key(record, False))
        if steps[0] == KEY:
            return lambda value, record: _follow_path(decode_key(record, True), steps[1:])
        return lambda value, record: (
            value[path] if type(value) is dict and path in value else _follow_path(value, steps)
        )


def create_mappers(config: IngestConfig, settings: Settings, registries: RegistryCache) -> list[RecordMapper]:
    """One mapper for each of `config.topics`."""
    url, mappers = config.registry, []
    deserializer = registries[url.get_secret_value(), select_exact_fields(config, settings)] if url else None
    for topic in config.topics:
        sections = [section for section in (config.scores, config.labels) if section.topic == topic]
        mappers.append(RecordMapper(config.stream, sections, RecordDecoder(sections[0], deserializer)))
    return mappers


def _format_value(value: Any) -> str:
    """The text that `where` compares: a string as it is, and any other value as JSON."""
    return value if type(value) is str else to_json(value, bytes_mode="hex").decode().strip('"')


def _follow_path(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _unwrap_key(key: Any) -> Any:
    if not isinstance(key, dict):
        return key
    if len(key) != 1:
        raise InputError(f"the key has the fields {_format_fields(key)}; select one with '{KEY}.FIELD'")
    return next(iter(key.values()))


def _format_fields(value: dict[str, Any]) -> str:
    return ", ".join(repr(name[:60]) for name in islice(value, _MAX_LISTED_FIELDS))


def _create_missing_path_error(path: str, value: Any) -> InputError:
    has_fields = isinstance(value, dict) and value and not path.startswith(KEY)
    suffix = f"; its fields include {_format_fields(value)}" if has_fields else ""
    return InputError(f"the record has nothing at '{path}'{suffix}")


def _parse_time(value: Any, path: str) -> datetime:
    if type(value) is datetime and value.tzinfo:
        return value
    if type(value) is int and value >= _MIN_MICROSECONDS:
        return _EPOCH + _MICROSECOND * (value // 1000 if value >= _MIN_NANOSECONDS else value)
    if type(value) is EpochDays:
        return _EPOCH + timedelta(days=value)
    try:
        time: datetime = _validate_datetime(value)
    except ValidationError:
        raise InputError(
            f"'{path}' must be an ISO 8601 time, or a number of s, ms, us or ns since 1970"
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
