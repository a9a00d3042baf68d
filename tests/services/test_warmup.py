import subprocess
import sys

from streamgauge import learners
from streamgauge.evaluation.settings import Settings
from streamgauge_services.warmup import warm_up_scoring

COUNT_KERNELS = """
from streamgauge.evaluation.settings import Settings
from streamgauge.learners.online import vfdt
from streamgauge.metrics import ranking_metrics
from streamgauge_services.warmup import warm_up_metrics, warm_up_scoring

def has_loaded_kernel(module):
    return any(getattr(value, "signatures", None) for value in vars(module).values())

settings = Settings(models=("vfdt",))
print(has_loaded_kernel(vfdt), has_loaded_kernel(ranking_metrics))
warm_up_scoring(settings), warm_up_metrics(settings)
print(has_loaded_kernel(vfdt), has_loaded_kernel(ranking_metrics))
"""


def test_warm_up_loads_the_kernels_of_a_new_process():
    result = subprocess.run([sys.executable, "-c", COUNT_KERNELS], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["False False", "True True"]


def test_warm_up_runs_every_built_in_learner_and_no_plug_in():
    for name in learners.BUILT_IN:
        warm_up_scoring(Settings(models=(name, "external", "python:class=no.such.Model")))
