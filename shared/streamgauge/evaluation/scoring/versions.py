"""Splits an external model's evaluated events by version, and limits the number of versions.

Every decision depends on the order of evaluation alone, never on block boundaries.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgauge.evaluation.records import OTHER_VERSION, UNSCORED, Scores
from streamgauge.serialization import State

MISSING_VERSION = "(none)"
OVERFLOW_VERSION = "(other)"  # has the events of the versions past the limit, all unscored
MAX_VERSIONS = 20
# These count evaluated events.
RETIREMENT_AGE = 100_000
MIN_REPLACEMENT_AGE = 1_000  # at the limit, a version that has been idle this long can be replaced
_RETIREMENT_INTERVAL = 10_000


class VersionTracker:
    """Call `update_versions` for a row, then `split_scores` on at most `count_stable_rows` rows from it."""

    def __init__(self) -> None:
        self.last_positions: dict[str, int] = {}  # of each active version's latest event
        self._position = 0

    @property
    def is_overflowing(self) -> bool:
        return OVERFLOW_VERSION in self.last_positions

    def update_versions(self, version: str) -> None:
        """Retire idle versions, and add `version`, which is that of the next event."""
        positions = self.last_positions
        if self._position % _RETIREMENT_INTERVAL == 0:
            for name, position in list(positions.items()):
                if self._position - position > RETIREMENT_AGE and name != version:
                    del positions[name]
        if version in positions:
            return
        # No replacement during an overflow: a column of ids would create a model every few events.
        if self._is_full() and not self.is_overflowing:
            oldest = min(positions, key=positions.__getitem__)
            if self._position - positions[oldest] > MIN_REPLACEMENT_AGE:
                del positions[oldest]
        positions[OVERFLOW_VERSION if self._is_full() else version] = self._position

    def count_stable_rows(self, versions: pa.Array) -> int:
        """Return the number of leading rows during which the set of versions cannot change."""
        versions = versions[: _RETIREMENT_INTERVAL - self._position % _RETIREMENT_INTERVAL]
        if self._is_full() and self.is_overflowing:
            return len(versions)
        codes = self._encode_versions(versions)
        return int(pc.index(codes.is_null(), True).as_py()) if codes.null_count else len(versions)

    def split_scores(self, versions: pa.Array, scores: Scores) -> dict[str, Scores]:
        """Return each active version's predictions. The other versions' rows are OTHER_VERSION."""
        names = list(self.last_positions)
        overflow_code = names.index(OVERFLOW_VERSION) if self.is_overflowing else -1
        codes = self._encode_versions(versions).fill_null(overflow_code).to_numpy()
        scores_by_version = {}
        for code, name in enumerate(names):
            mask = codes == code
            if mask.any():
                self.last_positions[name] = self._position + len(mask) - 1 - int(mask[::-1].argmax())
            predicted = np.where(mask, UNSCORED if code == overflow_code else scores.predicted, OTHER_VERSION)
            # Zeros compress well on the predictions topic.
            scores_by_version[name] = Scores(np.where(mask[:, None], scores.probabilities, 0.0), predicted)
        self._position += len(codes)
        return scores_by_version

    def _is_full(self) -> bool:
        return len(self.last_positions) - self.is_overflowing >= MAX_VERSIONS

    def _encode_versions(self, versions: pa.Array) -> pa.Array:
        return pc.index_in(versions, value_set=pa.array(list(self.last_positions), pa.string()))

    def snapshot(self) -> State:
        return {"position": self._position, "last_positions": list(self.last_positions.items())}

    def restore(self, state: State) -> None:
        self._position, self.last_positions = state["position"], dict(state["last_positions"])
