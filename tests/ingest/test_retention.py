import numpy as np
import pytest

from streamgauge_services.ingest.retention import estimate_partition_cutoff

HOUR = 3_600 * 10**6


@pytest.mark.parametrize("disorder", [0, HOUR, 500 * HOUR])
@pytest.mark.parametrize("shift", [0, -(10**5) * HOUR, 10**5 * HOUR])
def test_the_cutoff_is_just_after_every_deleted_label(disorder, shift):
    rng = np.random.default_rng(0)
    for misdated_index in (0, 1, 50, 99) * 10:
        times = np.arange(300) * HOUR // 10 + rng.integers(0, disorder + 1, 300)
        deleted, sample = times[:200], times[200:].tolist()
        sample[misdated_index] += shift
        assert deleted.max() < estimate_partition_cutoff(sample, 0) <= deleted.max() + HOUR + 3 * disorder
