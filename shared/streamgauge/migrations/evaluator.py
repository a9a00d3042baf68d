"""Migrates a stream's part of the metrics service's snapshot from format 1."""

import numpy as np

from streamgauge.migrations.model_specs import migrate_settings
from streamgauge.serialization import State


def migrate_measured_stream(state: State) -> State:
    evaluator = state["measurement"]
    alerting, start_seqs = evaluator["alerting"], evaluator["start"]["models"]
    # Format 1 had no check of the score range. It starts with the next event.
    models = [
        model for model in start_seqs if model.partition(":")[0] == "external" and "threshold=" not in model
    ]
    score_types: State = {
        "class_only": [],
        "out_of_range": {},
        "default_threshold": models,
        "threshold_positions": {},
    }
    window_state = _migrate_window_evaluator(evaluator["gauge"], evaluator["settings"]["window"])
    return state | {
        "measurement": evaluator
        | {
            "settings": migrate_settings(evaluator["settings"]),
            "gauge": window_state | {"score_types": score_types, "ended": state["ended"]},
            "alerting": alerting | {"score_types": score_types, "data_alerts": {}},
            # The count is known only for a model that has run from the first event.
            "unscored": {
                model: alerting["rows"] - state["events"].get(model, 0)
                for model, seq in start_seqs.items()
                if seq == 0
            },
        }
    }


def _migrate_window_evaluator(state: State, window: int) -> State:
    """Format 1 stored the last `window` events in a ring buffer."""
    ring = state["ring"]
    position, open_size = ring["written"], ring["written"] % window
    order = np.roll(np.arange(len(ring["labels"])), -open_size)
    labels = ring["labels"][order]
    assigner = {
        "position": position,
        "open_start": position - open_size,
        "previous_size": window if position >= window else 0,
        "positive_count": 0,  # counted at the end of each step
        "class_count": max(1, *state["seen"], int(labels.max(initial=0))) + 1,
    }
    buffer = {
        "first_position": position - len(labels),
        "previous_label": ring["label_before"],
        "labels": labels,
        "attributes": {"segment": ring["segments"][order]} if state["by"] else {},
        "models": [[name, scores[order], predicted[order]] for name, scores, predicted in ring["models"]],
    }
    return {key: value for key, value in state.items() if key != "by"} | {
        "assigner": assigner,
        "buffer": buffer,
        "segments": {"segment": state["segments"]} if state["by"] else {},
        "attribute_columns": {"segment": state["by"]} if state["by"] else {},
    }
