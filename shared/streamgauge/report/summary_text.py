"""The sentences that summarize one source's results. The first is the headline."""

from collections.abc import Iterator, Mapping
from typing import Any

from streamgauge.evaluation.summary import describe_exclusions, get_sorted_alerts
from streamgauge.report.formatting import format_count, format_list, format_percent
from streamgauge.report.recorder import Recorder

ModelSummary = Mapping[str, Any]

MIN_RAREST_CLASS_COUNT = 30  # in a window, for an AUC with little noise
_MAX_MINORITY_FRACTION = 0.2
_CHANCE_AUC = 0.55
_MIN_GMEAN_GAIN = 0.05  # for which another threshold is suggested


def describe_findings(recorder: Recorder, summary: Mapping[str, Any]) -> list[str]:
    models = [model for model in summary["models"] if not model["failed"]]
    ranked = sorted((model for model in models if model["auc"] is not None), key=lambda model: -model["auc"])
    if ranked:
        sentences = [*_describe_ranking(recorder, ranked), *_describe_confusion(recorder, summary, ranked[0])]
        sentences += _describe_thresholds(ranked)
    elif not models:
        sentences = ["Every model failed."]
    else:
        # A model that gives only a predicted class has counts, but no AUC.
        sentences = [
            sentence for model in models for sentence in _describe_confusion(recorder, summary, model)
        ][:1]
        sentences.append("No AUC could be measured: no window had scored events of two classes.")
    headline, *details = sentences
    caveats = [*describe_exclusions(summary), *summary["warnings"], *recorder.warnings]
    return [headline, *caveats, *details, *_describe_alerts(summary), *_describe_imbalance(recorder, summary)]


def _describe_ranking(recorder: Recorder, ranked: list[ModelSummary]) -> Iterator[str]:
    best, auc = ranked[0]["name"], ranked[0]["auc"]
    if auc < _CHANCE_AUC:
        yield f"No model ranks much better than chance: the best mean AUC is {auc:.3f}, from {best}."
    elif len(ranked) == 1:
        yield f"{best} has a mean AUC of {auc:.3f}, where 0.5 is chance and 1 is a perfect ranking."
    else:
        yield f"{best} has the highest mean AUC, {auc:.3f}, where 0.5 is chance and 1 is a perfect ranking."
    names = [model["name"] for model in ranked]
    for name in names:
        series = recorder.models[name]
        if series.champion in names and (difference := series.compute_auc_difference()):
            mean, low, high = difference
            relation = "is ahead of" if low > 0 else "is behind" if high < 0 else "cannot be told apart from"
            yield (
                f"On the same events, {name} {relation} the champion, {series.champion}: the AUC differs by "
                f"{mean:+.3f} (95% interval {low:+.3f} to {high:+.3f})."
            )
            break


def _describe_confusion(recorder: Recorder, summary: Mapping[str, Any], model: ModelSummary) -> Iterator[str]:
    overall = model["overall"]
    if overall["recall"] is not None and summary["weight"]:
        precision = f" at a precision of {format_percent(overall['precision'])}" if overall["recall"] else ""
        yield (
            f"Weighted by “{summary['weight']}”, {model['name']} caught {format_percent(overall['recall'])} "
            f"of the “{recorder.classes[1]}” events{precision}."
        )
    elif overall["recall"] is not None:
        precision = (
            f", so {format_percent(overall['precision'])} of its flags were right"
            if overall["recall"]
            else ""
        )
        yield (
            f"{model['name']} caught {overall['true_positive_count']:,} of the {overall['positive_count']:,} "
            f"“{recorder.classes[1]}” events ({format_percent(overall['recall'])}) and wrongly flagged "
            f"{format_count(overall['false_positive_count'], 'other')}{precision}."
        )
    if overall["amount_recall"] is not None:
        yield (
            f"{model['name']} flagged {format_percent(overall['flag_rate'])} of all events, and with them "
            f"{format_percent(overall['amount_recall'])} of the positives' “{summary['amount']}”."
        )


def _describe_thresholds(ranked: list[ModelSummary]) -> Iterator[str]:
    improvable = {
        model["name"]: overall
        for model in ranked
        if model["auc"] >= _CHANCE_AUC
        and None not in ((overall := model["overall"])["best_threshold"], overall["gmean"])
        and overall["best_gmean"] - overall["gmean"] >= _MIN_GMEAN_GAIN
    }
    if improvable:
        name, *other_names = improvable
        overall = improvable[name]
        suffix = f" A new threshold would also help {format_list(other_names)}." if other_names else ""
        yield (
            f"{name} ranks better than it decides: in hindsight, flagging scores above "
            f"{overall['best_threshold']:.4g} would have raised its G-mean over the whole stream from "
            f"{overall['gmean']:.2f} to {overall['best_gmean']:.2f}.{suffix}"
        )


def _describe_alerts(summary: Mapping[str, Any]) -> Iterator[str]:
    if data_alerts := [alert for alert in summary["alerts"] if alert["kind"] == "data"]:
        first = data_alerts[0]
        count = format_count(len(data_alerts), "alert")
        yield f"{count} about the data, starting at event {first['seq']:,}: {first['message']}"
    if alerts := [alert for alert in get_sorted_alerts(summary) if alert["kind"] == "drift"]:
        names, first = list(dict.fromkeys(alert["model"] for alert in alerts)), alerts[0]
        yield (
            f"{format_count(len(alerts), 'drift alert')} for {format_list(names)}, starting at event "
            f"{first['seq']:,} with {first['model']}: {first['message']}"
        )
    else:
        yield "No drift alert was raised."


def _describe_imbalance(recorder: Recorder, summary: Mapping[str, Any]) -> Iterator[str]:
    counts, window = recorder.class_counts, summary["max_window_events"]
    total, weights = counts.sum(), recorder.class_weights
    majority = weights.argmax()
    if 0 < weights.sum() - weights[majority] < _MAX_MINORITY_FRACTION * weights.sum():
        yield (
            f"Accuracy says little here: always answering “{recorder.classes[majority]}” would be "
            f"{format_percent(weights[majority] / weights.sum())} accurate."
        )
    if total and 0 < (rarest_count := window * counts[counts > 0].min() / total) < MIN_RAREST_CLASS_COUNT:
        suggestion = int(float(f"{window * MIN_RAREST_CLASS_COUNT / rarest_count:.1g}"))
        advice = f" --window {suggestion} would steady them." if window < suggestion <= total / 2 else ""
        yield (
            f"A window of {window:,} events holds about {rarest_count:.2g} of the rarest class, so the "
            f"figures of a single window are noisy.{advice}"
        )
