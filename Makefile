PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BUILD_INPUTS := pyproject.toml setup.py $(shell find edge trainer -name '*.pyx' -o -name '*.pxd')

.PHONY: demo test lint clean

demo: $(VENV)/.trainer
	$(BIN)/scenegaze demo

test: $(VENV)/.dev
	$(BIN)/python -m pytest

lint: $(VENV)/.dev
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
$(VENV)/.trainer $(VENV)/.dev: $(VENV)/.%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
