# Every target makes the environment and builds the extensions first, if they are out of date.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NATIVE := setup.py $(shell find torchkg_data -name '*.pyx' -o -name '*.pxd' -o -name '*.hpp')

.PHONY: build test test-peers demo lint bench clean

build: $(VENV)/.built

test: build $(VENV)/.with-test
	$(BIN)/python -m pytest $(ARGS)

test-peers: build $(VENV)/.with-test $(VENV)/.with-peers
	$(BIN)/python -m pytest tests/peers/test_*.py $(ARGS)

demo: build
	$(BIN)/torchkg-data demo $(if $(DATA),"$(DATA)")

lint: build $(VENV)/.with-test $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter %.pyx %.pxd,$(NATIVE))
	$(BIN)/mypy --strict torchkg_data
	$(BIN)/lint-imports

bench: build $(VENV)/.with-bench
	$(BIN)/python -m benchmarks $(if $(OPENKE),--openke "$(OPENKE)") $(ARGS)

clean:
	rm -rf build dist $(VENV)/.built
	find torchkg_data -name '*.so' -delete

$(VENV)/.tools: constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade setuptools Cython
	touch $@

$(VENV)/.installed: $(VENV)/.tools pyproject.toml
	$(PIP) --no-build-isolation --editable .
	touch $@ $(VENV)/.built

$(VENV)/.built: $(NATIVE) | $(VENV)/.installed
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

# An extra's packages, without building this one again.
$(VENV)/.with-%: $(VENV)/.installed
	$(PIP) "torchkg-data[$*]"
	touch $@
