PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLER := $(BIN)/python -m pip install --disable-pip-version-check
PYTEST := $(BIN)/pytest --numprocesses 2 --maxschedchunk 1 --quiet
DEFAULT_BACKENDS := pillow,torchvision,kornia
ALL_EXTRAS := $(DEFAULT_BACKENDS),dali,albumentationsx,monai,torchio,9ch,video,volume,jax,bleu,cloud,dev

install = echo "Installing into $(VENV), which takes minutes the first time: $(1)" && \
	$(INSTALLER) --quiet --constraint constraints.txt --editable ".[$(1)]"

.PHONY: run test test-all lint install install-all

run: install  ## Measure the default matrix, or your own: make run CONFIG=my.yaml
	@$(BIN)/snakemake --cores 1 $(if $(CONFIG),--configfile "$(CONFIG)")

test: install-all
	$(PYTEST) -m 'not (slow or slurm or conda or manual or exhaustive)'

test-all: install-all
	$(PYTEST)

lint: install-all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

install: $(VENV)/.default
install-all: $(VENV)/.all

$(VENV)/.default: pyproject.toml constraints.txt | $(BIN)/python
	@$(call install,$(DEFAULT_BACKENDS))
	@touch $@

$(VENV)/.all: pyproject.toml constraints.txt | $(BIN)/python
	@$(call install,$(ALL_EXTRAS))
	@touch $@ $(VENV)/.default

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("cellbench needs Python 3.11 or newer. Name one, as in: make run PYTHON=python3.12")'
	@$(PYTHON) -m venv $(VENV)
