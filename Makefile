PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLER := $(BIN)/python -m pip install --disable-pip-version-check
PYTEST := $(BIN)/pytest --numprocesses 2 --maxschedchunk 1 --quiet
DEFAULT_BACKENDS := pillow,torchvision,kornia
READERS := torchcodec,opencv,simplejpeg,pyvips,webdataset,parquet,litdata
ALL_EXTRAS := $(DEFAULT_BACKENDS),$(READERS),dali,albumentationsx,monai,torchio,9ch,video,volume,jax,export,onnxruntime,openvino,transformers,llama-cpp,ort-genai,hub,bleu,uv,cloud,dev
# Those that take seconds come first.
PARTS := pairs meters xla windows guard kornia dali modalities training inference images engines
GPU_LOG := results-gpu-tests/log.txt

install = echo "Installing into $(VENV), which takes minutes the first time: $(1)" && \
	$(INSTALLER) --quiet --constraint constraints.txt --editable ".[$(1)]"

.PHONY: run test-fast test test-all test-gpu lint install install-all install-gpu

run: install  ## Measure the default matrix, or your own: make run CONFIG=my.yaml
	@$(BIN)/snakemake --cores 1 $(if $(CONFIG),--configfile "$(CONFIG)")

test-fast: install-all  ## No Snakemake, torch or jax
	$(PYTEST) --without=slow --without=heavy

test: install-all
	$(PYTEST) --without=slow

test-all: install-all
	$(PYTEST)

# It installs nothing, so it needs no network. A CUDA fault spoils only its own part's process.
test-gpu:
	@test -x $(BIN)/pytest || { echo "First run: make install-gpu"; exit 2; }
	@failed=; for part in $(PARTS); do \
		CELLBENCH_GPU_LOG="$(GPU_LOG)" $(BIN)/pytest --verbose --tb=short \
			tests/gpu/test_$$part.py || failed="$$failed $$part"; \
	done; \
	echo "Parts that failed:$${failed:- none}. See $(GPU_LOG)"; test -z "$$failed"

lint: install-all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

install: $(VENV)/.default
install-all: $(VENV)/.all
install-gpu: $(VENV)/.gpu

$(VENV)/.default: pyproject.toml constraints.txt | $(BIN)/python
	@$(call install,$(DEFAULT_BACKENDS))
	@touch $@

$(VENV)/.all: pyproject.toml constraints.txt | $(BIN)/python
	@$(call install,$(ALL_EXTRAS))
	@touch $@ $(VENV)/.default

$(VENV)/.gpu: $(VENV)/.all
	@$(call install,jax-cuda)
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("cellbench needs Python 3.11 or newer. Name one, as in: make run PYTHON=python3.12")'
	@$(PYTHON) -m venv $(VENV)
