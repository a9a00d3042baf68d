"""`streamgauge evaluate`."""

lazy from concurrent.futures import ThreadPoolExecutor

from streamgauge_services.cli.options import EvaluationOptions, Sources, with_evaluation_options
lazy from streamgauge.evaluation import api
lazy from streamgauge.evaluation.source_factory import disambiguate_names, open_source
lazy from streamgauge.parallel import get_cpu_count
lazy from streamgauge.streams.source import SourceOptions
lazy from streamgauge.streams.wrappers import limit_source
lazy from streamgauge_services.cli.outputs import OutputWriter
lazy from streamgauge_services.cli.view.progress import Progress


@with_evaluation_options
def evaluate(sources: Sources, options: EvaluationOptions) -> None:
    """Compare models on files or synthetic streams.

    Each model is tested on every event, then trained on it. The results are those of `run`, with no log.
    """
    settings = options.create_settings()
    api.check_settings(settings)
    opened_sources = [
        limit_source(open_source(name, settings, SourceOptions(**options.get_file_options())), options.events)
        for name in sources
    ]
    disambiguate_names(opened_sources, sources)
    infos = [source.info for source in opened_sources]
    with OutputWriter(options, opened_sources) as outputs:
        # A predictions file lists one source after another.
        with (
            ThreadPoolExecutor(1 if options.predictions else get_cpu_count()) as pool,
            Progress(infos) as progress,
        ):
            jobs = [
                pool.submit(api.evaluate, source, settings, [progress.observe, *outputs.get_observers(index)])
                for index, source in enumerate(opened_sources)
            ]
            results = progress.collect_results(jobs)
        outputs.write(results)
    outputs.check_results(results)
