# For Linux, macOS on Apple silicon, and WSL. On native Windows, use pip as the README shows.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-bounds lint benchmarks lock

demo: $(VENV)/runtime.installed
	$(BIN)/streamgauge demo

test: $(VENV)/dev.installed
	$(BIN)/pytest --numprocesses=2 --dist=worksteal

# The kernels' tests again, compiled with bounds checking.
test-bounds: $(VENV)/dev.installed
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile --ignore-glob='*plugin*' \
		tests/learners tests/metrics tests/detectors tests/profiling tests/core/test_simd.py \
		tests/alerting/test_auc_drop.py tests/evaluation/scoring

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/dev.installed
	$(BIN)/python -m benchmarks

# Needs uv. Run it after changing the dependencies in pyproject.toml.
LOCK = uv pip compile --quiet --universal --python-version 3.15 --no-header --no-annotate --upgrade pyproject.toml
lock:
	$(LOCK) --output-file requirements/runtime.txt
	$(LOCK) --extra dev --constraint requirements/runtime.txt --output-file requirements/dev.txt

CHECK_PLATFORM = import platform, sys; sys.exit( \
	"Python 3.15 or later is required; set PYTHON" if sys.version_info < (3, 15) else \
	"this Makefile needs WSL; on native Windows use pip, as the README shows" if sys.platform == "win32" else \
	"Numba has no wheels for Intel Macs; use Docker" if (sys.platform, platform.machine()) == ("darwin", "x86_64") else 0)

$(VENV)/%.installed: requirements/%.txt pyproject.toml
	@$(PYTHON) -c '$(CHECK_PLATFORM)'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement $<
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
