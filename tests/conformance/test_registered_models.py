import pytest

from streamgauge import conformance, detectors, learners
from streamgauge.errors import SpecError
from streamgauge.learners import plugins

LEARNERS = [name for name in learners.CATALOG.entries if name not in plugins.ADAPTER_CONFIGS]
VARIANTS = [
    "oob:members=3,retrain=ddm",
    "knn:window=100,retrain=adwin",
    "dynse:rule=lca,prune=accuracy,members=3,window=300",
    "python:class=tests.conformance.faulty_learners.Centroids,rate=0.05",
    "river:class=river.linear_model.SoftmaxRegression",
    "sklearn:class=sklearn.linear_model.SGDClassifier,batch=256,scale=true",
]


@pytest.mark.parametrize("spec", [*LEARNERS, *VARIANTS, *detectors.CATALOG.entries])
def test_model_passes_every_check(spec, get_failures):
    assert get_failures(spec) == {}


def test_unknown_name_gets_a_suggestion():
    with pytest.raises(SpecError, match="did you mean 'adwin'"):
        conformance.check("adwim")


def test_invalid_parameter_raises_spec_error():
    with pytest.raises(SpecError, match="k must be"):
        conformance.check("knn:k=0")
