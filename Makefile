# ARGS="..." passes flags on to primprep, or to pytest.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.DEFAULT_GOAL := help
.PHONY: help install build-compcoco build-compflickr test test-slow test-lean test-models docs lint format

help:
	@echo 'make build-compcoco [SOURCE=DIR]  install, and build shards/compcoco (no SOURCE: a generated sample)'
	@echo 'make build-compflickr SOURCE=DIR  install, and build shards/compflickr'
	@echo 'make demo                         build, audit and train all three tasks on a sample, in demo/'
	@echo 'make install                      install into $(VENV)'
	@echo 'make test                         the tests; also test-slow, test-lean, test-models, test-detectron2 and test-s3'
	@echo 'make test-gpu bench-gpu           compare a GPU with the CPU, and time it; DEVICE=cpu: in miniature'
	@echo 'make bench [DATA=DIR]             time each kind of work against a baseline'
	@echo 'make docs                         regenerate the reference, and build the manual in build/site'
	@echo 'make lint                         ruff, mypy and import-linter; `make format` fixes what it can'

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "primprep needs Python 3.11 or later. Name one: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV) || { rm -f $(BIN)/python; exit 1; }

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable '.[dev]'
	@touch $@ $(VENV)/.installed

install: $(VENV)/.installed

# Neither make nor a quoted word expands the ~ of SOURCE=~/coco.
SOURCE_FLAG = $(if $(SOURCE),--source "$(patsubst ~/%,$(HOME)/%,$(SOURCE))")

build-compcoco: install
	$(BIN)/primprep build compcoco $(SOURCE_FLAG) $(ARGS)
	@echo 'To train: source $(BIN)/activate && primtrain run shards/compcoco'

build-compflickr:
	$(if $(SOURCE),,$(error Name the Flickr30k Entities folder: make build-compflickr SOURCE=DIR))
	@$(MAKE) --no-print-directory --silent install
	$(BIN)/primprep build compflickr $(SOURCE_FLAG) $(ARGS)

# The tests' models are too small to gain from threads, so each core gets a process.
test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest -m slow $(ARGS)

# Part of test-slow. It installs the trainer alone into new environments, and trains there.
test-lean: $(VENV)/.installed-dev
	$(BIN)/pytest -m slow tests/end_to_end/test_lean_install.py $(ARGS)

# It downloads about 3 GB of published weights, and lists those that the hub refuses as skipped.
test-models: $(VENV)/.installed-dev
	$(BIN)/pytest -m models tests/models $(ARGS)

# A broken link or anchor is an error. It needs no network.
docs: $(VENV)/.installed-dev
	$(BIN)/python docs/_tools/generate.py
	$(BIN)/mkdocs build --strict

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

include mk/demo.mk mk/detectron2.mk mk/s3.mk mk/bench.mk mk/gpu.mk
