"""The metrics by scikit-learn and by their definitions."""

import numpy as np
from scipy import stats
from sklearn import metrics as sk


def compute_expected_metrics(
    y, probabilities, predicted, previous_label=0, weights=None, fpr=0.01, top_fraction=0.01
):
    class_count, weights = probabilities.shape[1], np.ones(len(y)) if weights is None else weights
    columns = [
        (y == code, probabilities[:, code]) for code in ([1] if class_count == 2 else range(class_count))
    ]
    weighted, scores = {"sample_weight": weights}, probabilities[:, 1]
    recalls = sk.recall_score(y, predicted, average=None, **weighted)
    accuracy = sk.accuracy_score(y, predicted, **weighted)
    majority_accuracy = np.bincount(y, weights).max() / weights.sum()
    no_change_accuracy = sk.accuracy_score(y, np.r_[previous_label, y[:-1]], **weighted)
    false_rates, true_rates, _ = sk.roc_curve(y == 1, scores, drop_intermediate=False, **weighted)
    margins = [
        np.average(
            np.maximum(s[mask][:, None] - s[~mask], 0), weights=np.outer(weights[mask], weights[~mask])
        )
        for mask, s in columns
    ]
    bins = compute_reliability(y, scores, weights)
    return {
        "auc": np.mean([sk.roc_auc_score(*column, **weighted) for column in columns]),
        "pr_auc": np.mean([sk.average_precision_score(*column, **weighted) for column in columns]),
        "scored_auc": np.mean(margins),
        "gmean": stats.gmean(recalls),
        "recall": recalls[1],
        "precision": sk.precision_score(y, predicted, average=None, **weighted)[1],
        "f1": sk.f1_score(y, predicted, average=None, **weighted)[1],
        "accuracy": accuracy,
        "kappa": sk.cohen_kappa_score(y, predicted, **weighted),
        "kappa_m": (accuracy - majority_accuracy) / (1 - majority_accuracy),
        "kappa_temporal": (accuracy - no_change_accuracy) / (1 - no_change_accuracy),
        "brier": sk.brier_score_loss(y, probabilities, **weighted),
        "flag_rate": np.average(predicted == 1, weights=weights),
        "recall_at_fpr": true_rates[false_rates <= fpr + 1e-10].max(),
        "precision_at_top": compute_precision_at_top(y, scores, weights, top_fraction),
        "calibration_error": np.average(
            [abs(row["mean_score"] - row["positive_rate"]) for row in bins],
            weights=[row["weight"] for row in bins],
        ),
    }


def compute_precision_at_top(y, scores, weights, fraction):
    """Interpolates the gain curve, which is linear across a tie."""
    masks = [scores >= threshold for threshold in np.unique(scores)[::-1]]
    flagged, hits = ([0, *(values[mask].sum() for mask in masks)] for values in (weights, weights * (y == 1)))
    return np.interp(fraction * weights.sum(), flagged, hits) / (fraction * weights.sum())


def compute_reliability(y, scores, weights):
    indexes = np.searchsorted(np.linspace(0, 1, 11)[1:-1], scores)
    return [
        {
            "bin": index,
            "weight": weights[indexes == index].sum(),
            "mean_score": np.average(scores, weights=weights * (indexes == index)),
            "positive_rate": np.average(y == 1, weights=weights * (indexes == index)),
        }
        for index in np.unique(indexes[weights > 0])
    ]


def compute_amount_recall(y, predicted, weights, amounts):
    return sk.recall_score(y == 1, predicted == 1, sample_weight=weights * np.abs(np.nan_to_num(amounts)))


def compute_gmean(y, predicted):
    return stats.gmean(sk.recall_score(y, predicted, average=None))
