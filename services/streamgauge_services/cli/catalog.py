"""`streamgauge list` and `streamgauge conform`."""

from typing import Annotated, Any

import typer

from streamgauge.errors import SpecError, suggest_name
lazy from streamgauge import alerting, detectors, learners
lazy from streamgauge.conformance import Suite
lazy from streamgauge.evaluation.scoring import models
lazy from streamgauge.spec import Registry
lazy from streamgauge.streams import synthetic
lazy from streamgauge_services.cli.view.configs import print_config_details, print_config_list


def list_components(
    name: Annotated[
        str | None,
        typer.Argument(help="streams, learners or detectors; or one name, to describe it in full."),
    ] = None,
) -> None:
    """Show streams, learners and detectors with their parameters."""
    groups: dict[str, list[Registry[Any]]] = {
        "streams": [synthetic.CATALOG],
        "learners": [learners.CATALOG, models.CATALOG],
        "detectors": [alerting.CATALOG, detectors.CATALOG],
    }
    registries = {key: r for group in groups.values() for r in group for key in r.entries}
    if name in registries:
        print_config_details(name, registries[name].get_config_type(name))
    elif name is None or name in groups:
        for title in [name] if name else groups:
            print_config_list(
                title, {key: r.get_config_type(key) for r in groups[title] for key in r.entries}
            )
    else:
        raise SpecError(f"nothing is called '{name}': {suggest_name(name, [*groups, *registries])}")


def conform(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC", help="Learners or detectors.")],
) -> None:
    """Run the conformance suite on a learner or detector."""
    has_failed = False
    with Suite() as suite:
        for spec in specs:
            print(spec)
            previous_failure = None
            for name, failure in suite.check(spec):
                if failure is None:
                    print(f"  passed  {name}")
                else:
                    print(f"  FAILED  {name}: {'likewise' if failure == previous_failure else failure}")
                    has_failed, previous_failure = True, failure
    raise typer.Exit(int(has_failed))
