PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-all lint docs

run: .venv/.run
	$(BIN)/mtlcore app $(ARGS)

# tests/slow.txt lists the tests that only test-all runs.
test: .venv/.test
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

test-all: .venv/.test
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# From scratch, since Sphinx does not repeat the warnings of pages that have not changed.
docs: .venv/.docs
	rm -rf build/docs build/doctrees
	$(BIN)/sphinx-build --fail-on-warning --quiet --doctree-dir build/doctrees docs build/docs
	@echo "Open build/docs/index.html"

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"mtlcore needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.test .venv/.lint .venv/.docs: .venv/.%: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
