# uv finds or installs the interpreter in .python-version, and creates .venv from uv.lock.
# If uv is not on PATH, it is first installed into .uv.
PYTHON ?= python3
BOOTSTRAP := $(if $(shell command -v uv),,.uv/bin/uv)
UV := $(or $(BOOTSTRAP),uv)
RUN_DEV := $(UV) run --extra dev

.PHONY: run test lint install

run: $(BOOTSTRAP)
	$(UV) run python app.py $(ARGS)

# One thread per worker, because pytest-xdist starts one worker per core.
test: $(BOOTSTRAP)
	OMP_NUM_THREADS=1 $(RUN_DEV) python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(BOOTSTRAP)
	$(RUN_DEV) ruff check .
	$(RUN_DEV) ruff format --check .
	$(RUN_DEV) lint-imports
	$(RUN_DEV) mypy

install: $(BOOTSTRAP)
	$(UV) sync --inexact $(ARGS)

# Run outside the checkout, where pyenv's python3 does not require the version in .python-version.
.uv/bin/uv:
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet uv
