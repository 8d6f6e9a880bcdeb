PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint

demo: .venv/.base
	@.venv/$(BIN)/mcp-router select "read a local file, then search GitHub issues"

test: .venv/.dev
	env -u PYTHONDONTWRITEBYTECODE .venv/$(BIN)/pytest -n auto --dist worksteal

lint: .venv/.dev
	.venv/$(BIN)/ruff check .
	.venv/$(BIN)/ruff format --check .
	.venv/$(BIN)/mypy

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.dev: .venv/.base
	.venv/$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@
