PYTHON ?= python3
BIN := .venv/bin

# A machine without a C compiler gets one from PyPI.
COMPILER_EXTRA := $(if $(shell command -v $(firstword $(CC))),,,ziglang)

.PHONY: demo test lint browser bench
.PRECIOUS: .venv/%.installed

demo: .venv/demo.installed
	$(BIN)/python examples/state_of_the_union.py

test: lint browser
	$(BIN)/pytest -n 2

lint: .venv/test.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The report is tested in Chromium. Where it cannot be installed, as without root, those tests are skipped.
browser:
	@command -v chromedriver >/dev/null || [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null || \
		{ apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium chromium-driver fonts-dejavu-core >/dev/null; }

# make bench DATA=folder [CASES="lda:nips sweeps"]
bench: .venv/bench.installed
	$(BIN)/python -m benchmarks "$(or $(DATA),$(error name the folder of corpora: make bench DATA=...))" $(CASES)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*$(COMPILER_EXTRA)]"
	@touch $@
