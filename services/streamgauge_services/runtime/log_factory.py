"""Selects the log implementation that the settings name."""

from collections.abc import Collection, Iterator, Sequence

from streamgauge_services.runtime.log import Log
from streamgauge_services.runtime.log_settings import LogSettings
from streamgauge_services.runtime.preflight import CheckResult, run_check
from streamgauge_services.runtime.processor import Topic
lazy from streamgauge_services.runtime.embedded.log import EmbeddedLog, check_directory
lazy from streamgauge_services.runtime.kafka.log import KafkaLog
lazy from streamgauge_services.runtime.kafka.preflight import KafkaPreflight


def open_log(
    settings: LogSettings, retained_topics: Collection[Topic] = (), is_temporary: bool = False
) -> Log:
    """The embedded log never trims the topics in `keep`. With `scratch` it is faster but not crash-safe."""
    if settings.folder:
        return EmbeddedLog(settings.folder, settings.partitions, retained_topics, is_temporary)
    return KafkaLog(settings)


def run_preflight(settings: LogSettings, services: Sequence[str]) -> Iterator[CheckResult]:
    """Check that `services` could run on the log, without modifying it."""
    if settings.folder:
        yield run_check("folder", check_directory, settings.folder, settings.partitions)
    else:
        yield from KafkaPreflight(settings).run(services)
