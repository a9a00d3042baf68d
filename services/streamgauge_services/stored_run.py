"""Checks that a resumed `run` has the sources and settings of the stored one."""

import json

from streamgauge.errors import SpecError
from streamgauge.evaluation.settings import Settings
from streamgauge.migrations.model_specs import migrate_settings
from streamgauge.serialization import State
from streamgauge_services.runtime.log import Log
from streamgauge_services.runtime.snapshots import RecoveryError, Snapshot, SnapshotStore

_FORMAT_1_WINDOW = 1_000


def load_stored_run(log: Log) -> Snapshot | None:
    """Read with no claim, since a run with other options must not stop one that is under way."""
    offsets = log.get_offset_ranges("state")
    try:
        return SnapshotStore(log, "generator", 0).load()
    except RecoveryError:
        if log.get_offset_ranges("state") != offsets:  # it changed under the reader, so it only seems corrupt
            raise SpecError("another run is using this log; wait for it, or stop it") from None
        raise


def check_same_run(stored_run: State | None, current: State) -> State:
    advice = "Use another --state folder or --prefix, or the earlier options."
    if stored_run is None:
        raise SpecError(f"this log belongs to running services, not to a run. {advice}")
    if stored_run["sources"] != current["sources"]:
        raise SpecError(
            f"the stored run read {', '.join(stored_run['sources'])}, and this one would read other events: "
            f"the source, its content or an option for reading it differs. {advice}"
        )
    if current["predictions"] and not stored_run["predictions"]:
        raise SpecError(f"the stored run began without --report or --predictions, so it kept none. {advice}")
    # A setting that the stored run did not know has its default, which is how that run behaved.
    stored = json.loads(json.dumps(Settings().to_state())) | stored_run
    if (migrated := migrate_settings(stored))["models"] == current["models"]:
        stored = migrated
    if not isinstance(stored["by"], list):  # format 1 had one column at most
        stored["by"] = [stored["by"]] if stored["by"] else []
    for key in current.keys() - {"sources", "predictions"}:
        is_old_default = key == "window" and current[key] is None and stored[key] == _FORMAT_1_WINDOW
        if stored[key] != current[key] and not is_old_default:
            raise SpecError(f"the stored run has {key} = {stored[key]}, not {current[key]}. {advice}")
    return current
