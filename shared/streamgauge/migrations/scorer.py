"""The classifier's side of a format 1 snapshot. Array sizes are those of format 2, whatever comes later."""

import numpy as np

from streamgauge.migrations.model_specs import migrate_settings, migrate_spec
from streamgauge.serialization import State

_COUNTER_COUNT, _CLOCK_INDEX = 24, 3


def migrate_scorer(state: State) -> State:
    counters, ring, panel = state["pending"]["tally"], state["pending"]["ring"], state["panel"]
    if "entries" in ring:  # a fingerprint of 0 is unknown
        ring = ring | {"entries": np.pad(ring["entries"], ((0, 0), (0, 1)))}
    schema = _migrate_schema(state["schema"], event_count=int(counters[2]))
    feature_count = len(schema["features"]["categories"]) if state["profiler"] else 0
    entries = [
        [
            spec,
            start_seq,
            model and {"learner": model, "columns": feature_count, "trial": None},
            migrate_spec(spec),
            spec,
            None,
        ]
        for spec, start_seq, model in panel["seats"]
    ]
    return state | {
        "watermark": {"state": [int(counters[_CLOCK_INDEX]), 0, 0, 0], "misdated": 0, "held": []},
        "settings": migrate_settings(state["settings"]),
        "schema": schema,
        "pending": {
            "tally": np.pad(counters, (0, _COUNTER_COUNT - len(counters))),
            "ring": ring,
            "layout": _create_layout(ring),
        },
        "backlog": [],
        "finishing": False,
        "panel": panel
        | {
            "features": feature_count,
            "seats": entries,
            "set_aside": list(map(migrate_spec, panel["set_aside"])),
        },
        "rejected": {},
        "class_columns": [],
    }


def _create_layout(ring: State) -> State:
    """Every row is inline. The next snapshot seals them into blobs."""
    columns = {name: [key, np.nan if name == "X" else 0] for key, name in enumerate(ring)}
    return {"columns": columns, "next_key": len(ring), "boundaries": [], "deltas": [], "delta_count": 0}


def _migrate_schema(state: State, event_count: int) -> State:
    features = state["features"]
    is_started = not features["to_survey"]
    categories = features["categories"] if is_started else []
    if not features["declared"]:  # inferred features were in sorted order
        categories = sorted(categories, key=lambda category: category[0])
    discovery = {
        "declared": features["declared"],
        "counts": [event_count, state["late_values"], 100],
        "due": [None, None],
        "samples": [],
        "left_out": [],
    }
    return {
        "features": {"categories": categories, "formats": {name: [".", ""] for name, _ in categories}},
        "discovery": discovery if is_started else None,
        "classes": {"names": state["classes"]["names"], "messages": 0, "occurrences": []},
        "passed_events": event_count,
        "hold_alert": False,
        "held": [{"block": block, "offsets": None, "clock": None} for block in state["held"]],
        "missing_labels": 0,
        "reported": [],
    }
