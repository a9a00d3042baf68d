"""`streamgauge run` and `streamgauge demo`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option
lazy from rich.console import Console
lazy from rich.live import Live

from streamgauge_services.cli.options import (
    EvaluationOptions,
    Kafka,
    Loop,
    Rate,
    Sources,
    Speed,
    with_evaluation_options,
)
lazy from streamgauge.errors import SpecError
lazy from streamgauge.evaluation.api import check_settings
lazy from streamgauge.evaluation.source_factory import disambiguate_names
lazy from streamgauge.learners.plugins.signing import use_temporary_key
lazy from streamgauge.limits import MAX_TEXT
lazy from streamgauge_services import pipeline
lazy from streamgauge_services.cli.outputs import OutputWriter
lazy from streamgauge_services.cli.view.live import LiveView
lazy from streamgauge_services.config.sources import ReplayConfig
lazy from streamgauge_services.config.streams import StreamRules
lazy from streamgauge_services.config.validation import validate_model
lazy from streamgauge_services.generator.replay import open_replay
lazy from streamgauge_services.runtime.log_settings import LogSettings

DEMO_SOURCE = "agrawal:minority=0.05,drifts=[50000],concepts=[7,3]"
DEMO_MODELS = ["auto", "oob", "vfdt"]
DEMO_EVENTS = 100_000
DEMO_RATE = 7_000


@with_evaluation_options
def run(
    sources: Sources,
    options: EvaluationOptions,
    kafka: Kafka = None,
    prefix: Annotated[
        str | None,
        Option(metavar="NAME", help="Keep the Kafka topics, named NAME.events and so on; a rerun resumes."),
    ] = None,
    state: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the embedded log here; a rerun resumes.")
    ] = None,
    rate: Rate = None,
    speed: Speed = None,
    loop: Loop = False,
) -> None:
    """Run the three services together, on Kafka or an embedded log."""
    if (state and kafka) or (prefix and not kafka):
        raise SpecError("--state is for the embedded log, and --prefix for --kafka")
    if repeated := [source for source in sources if sources.count(source) > 1]:
        raise SpecError(f"the source '{repeated[0]}' is given twice")
    settings, is_persistent = options.create_settings(), bool(state or prefix)
    check_settings(settings)
    read_options = options.get_file_options() | {"events": options.events}
    rate_options = {"rate": rate, "speed": speed, "loop": loop}
    configs = [
        validate_model(ReplayConfig, {"source": source, **read_options, **rate_options}) for source in sources
    ]
    replays = [open_replay(config, StreamRules(settings), finite=True) for config in configs]
    disambiguate_names([replay.source for replay in replays], sources)
    replays = [replay._replace(name=replay.source.info.name[:MAX_TEXT]) for replay in replays]
    infos = {source.name: source.source.info for source in replays}
    log_settings = validate_model(
        LogSettings, {"kafka": kafka, "folder": state, "prefix": prefix or "streamgauge"}
    )
    needs_predictions = bool(options.report or options.predictions)

    with ExitStack() as stack:
        if not is_persistent:
            stack.enter_context(use_temporary_key())
        StreamRules(settings).check_storable()
        outputs = stack.enter_context(OutputWriter(options, [source.source for source in replays]))
        log = stack.enter_context(
            pipeline.open_run_log(log_settings, is_persistent, pipeline.will_end(replays))
        )
        with ExitStack() as live_stack:
            if sys.stderr.isatty() and not options.json:
                view = LiveView(infos, settings.model_names)
                live_stack.enter_context(Live(view, console=Console(stderr=True), refresh_per_second=5))
                live_stack.enter_context(pipeline.subscribe_results(log, view.observe))
            pipeline.run(log, replays, settings, needs_predictions)
        observers = {name: outputs.get_observers(index) for index, name in enumerate(infos)}
        results = pipeline.read_summaries(log, settings, observers)
        outputs.write(results)
    outputs.check_results(results)


def demo(
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")] = None,
) -> None:
    """Watch three models meet a drift, with no set-up."""
    options = vars(EvaluationOptions(model=DEMO_MODELS, events=DEMO_EVENTS, report=report))
    # The rate limit only serves the live view.
    run(sources=[DEMO_SOURCE], rate=DEMO_RATE if sys.stderr.isatty() else None, **options)
