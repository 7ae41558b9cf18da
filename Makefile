PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PYTHON

.PHONY: demo test test-all lint docs pictures frameworks services bench

## Train a small model on scikit-learn's digits, and report it.
demo: $(VENV)/.has-demo
	$(BIN)/python examples/digits.py --config settings/digits.yml --reporting console tensorboard xpctl --xpctl:db out/xpctl.db
	$(BIN)/xpctl --db out/xpctl.db results classify digits --metric acc --metric loss
	@echo; echo "To see it in a browser: $(BIN)/reporting ui out"

## Run the tests. Those that need a missing server or framework skip.
test: $(VENV)/.has-test
	@$(BIN)/python -m compileall -q reporting hooks  # the tests start hundreds of processes
	$(BIN)/pytest -n 2 $(ARGS)

## Install the servers and frameworks too, and let no test skip for want of one.
test-all: frameworks services
	REPORTING_TEST_REQUIRE_ALL=1 $(MAKE) test

## The dashboard's JavaScript is checked too, which needs npm.
lint: $(VENV)/.has-lint node_modules/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

## Build the manual into site/. A broken link or docstring fails it.
docs: $(VENV)/.has-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

## Make the manual's pictures anew. Needs what test-all needs, and npm.
pictures: $(VENV)/.has-test frameworks services
	$(BIN)/python docs/_tools/pictures.py $(ARGS)

## Needs micromamba, for MongoDB, and 15 GB of free disk.
bench: $(VENV)/.torch $(VENV)/.has-bench services
	$(BIN)/python -m benchmarks $(ARGS)

frameworks: $(VENV)/.torch $(VENV)/.has-frameworks $(VENV)/.has-all

services:
	.ci/services

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# First and alone: asked for by another package, torch brings gigabytes of CUDA.
$(VENV)/.torch: | $(BIN)/python
	$(BIN)/pip install -qq torch==2.13.0
	@touch $@

node_modules/.has-lint: package.json
	npm install --silent --no-package-lock --ignore-scripts --no-audit --no-fund
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -qq -e '.[$*]'
	@touch $@
