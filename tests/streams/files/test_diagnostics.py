"""Warnings about readable files."""

import numpy as np
import pytest

from streamgauge.errors import InputError
from streamgauge.streams.wrappers import limit_source
from tests.streams.files.helpers import open_path, write_columns

RNG = np.random.default_rng(3)
FRAUD = RNG.random(9000) < 0.005
CLEAN = {
    "amount": RNG.random(9000).round(3),
    "items": RNG.integers(1, 5, 9000),
    "member": RNG.choice(["Yes", "No"], 9000),
    "tax_code": RNG.choice([0.07, 0.19, 0.2, 0.25], 9000),
}
LABELS = np.where(FRAUD, "Yes", "No")


def test_clean_file_has_class_counts_and_no_warning(tmp_path):
    source = limit_source(open_path(write_columns(tmp_path, **CLEAN, y=LABELS)), 10)
    assert source.diagnostics == (((~FRAUD).sum(), FRAUD.sum()), ())


@pytest.mark.parametrize(
    ("columns", "expected", "options"),
    [
        ({"note": np.where(FRAUD, "back", "ok")}, "have 'back' in 'note'", {"drop": ("note",)}),
        ({"refund": np.where(FRAUD, CLEAN["amount"].astype(str), "")}, "a value in", {"drop": ("refund",)}),
        ({"settled": np.where(FRAUD, "", CLEAN["amount"].astype(str))}, "no value", {"drop": ("settled",)}),
        ({"claim_code": FRAUD * RNG.integers(1, 4, 9000)}, "leak", {"drop": ("claim_code",)}),
        ({"loss": CLEAN["amount"] - 2 * FRAUD}, "'loss' alone separates", {"drop": ("loss",)}),
        ({"delta": FRAUD * RNG.choice([-2, -1, 1, 2], 9000)}, "'delta' alone", {"drop": ("delta",)}),
        (
            {"state": np.where(FRAUD, RNG.choice([*"abcde"], 9000), "ok")},
            "'state' alone",
            {"drop": ("state",)},
        ),
        ({"Zip": RNG.integers(1000, 1100, 9000)}, "Read as amounts: 'Zip'.", {"categorical": ("zip",)}),
    ],
)
def test_suggested_option_removes_the_warning(tmp_path, columns, expected, options):
    path = write_columns(tmp_path, **(CLEAN | columns | {"y": columns.get("y", LABELS)}))
    (warning,) = open_path(path).diagnostics.warnings
    assert expected in warning
    assert open_path(path, **options).diagnostics.warnings == ()


def test_few_positives(tmp_path):
    (warning,) = open_path(
        write_columns(tmp_path, x=[0.5] * 700, y=([0] * 99 + [1]) * 7)
    ).diagnostics.warnings
    assert "only 7 of the rows" in warning


def test_rare_boolean_column_is_the_first_label_suggestion(tmp_path):
    late = np.where(np.arange(9000) > 8990, "Yes", "No")
    path = write_columns(
        tmp_path, a=CLEAN["items"], b=CLEAN["items"], c=CLEAN["items"], bad=late, y=CLEAN["amount"]
    )
    with pytest.raises(InputError, match="--label, such as 'bad' or 'a'"):
        open_path(path)


def test_default_label_is_rejected_if_another_column_is_named_like_one(tmp_path):
    path = write_columns(tmp_path, **CLEAN, isFraud=LABELS, y=RNG.integers(0, 3, 9000))
    with pytest.raises(InputError, match="last column, 'y', or 'isFraud': name it with --label"):
        open_path(path)
    assert open_path(path, label="y").info.label == "y"
