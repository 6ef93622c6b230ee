PYTHON ?= python3
VENV ?= .venv
# `make test EXTRAS=dev,teachers` also installs PyTorch, for the teachers' tests and types.
EXTRAS ?= dev
BIN := $(VENV)/bin
BUILD_INPUTS := pyproject.toml setup.py $(shell find edge trainer -name '*.pyx' -o -name '*.pxd')

# Two workers for each core, since many tests wait for a daemon, a broker or a browser.
WORKERS ?= $(shell expr 2 '*' $$(getconf _NPROCESSORS_ONLN))
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest \
	--numprocesses $(WORKERS) --dist loadfile --durations 10
# Or each of the hundreds of commands that the tests start would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint install clean

demo: $(VENV)/.trainer
	$(BIN)/scenegaze demo

install: $(VENV)/.$(EXTRAS)

test: install
	$(PYTEST) -m 'not slow'

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

clean:
	rm -rf $(VENV) build dist demo edge/*.egg-info
	find edge trainer -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each set of extras. Installing also compiles the kernels.
$(sort $(VENV)/.trainer $(VENV)/.$(EXTRAS)): $(VENV)/.%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
