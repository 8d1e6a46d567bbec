# Every target makes the environment and builds the extensions first, if they are out of date.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --no-compile
# Python compiles the few modules that are imported, once. pip would compile them all, for minutes.
unexport PYTHONDONTWRITEBYTECODE
NATIVE := setup.py $(shell find torchkg_data -name '*.pyx' -o -name '*.pxd' -o -name '*.hpp')

.PHONY: build quick test docs test-examples test-peers test-sharded test-transformers-4 test-install test-arm demo lint sanitize fuzz bench clean

build: $(VENV)/.built

NOTEBOOKS := tests/test_docs.py::test_a_notebook_runs_and_draws
# Two processes share the cores, so torch's spare threads would only spin.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal
# The contract's tests fork thousands of workers. They run apart, because a process forks several
# times faster if it has not imported the frameworks that the other tests need.
test: build $(VENV)/.with-test
ifdef ARGS
	$(PYTEST) $(ARGS)
else
	$(PYTEST) tests/contract
	$(PYTEST) --ignore tests/contract --ignore tests/test_examples.py --deselect $(NOTEBOOKS)
endif

# Each of these starts a script or a notebook that trains a model, which CI has no time for.
test-examples: build $(VENV)/.with-test
	$(PYTEST) tests/test_examples.py $(NOTEBOOKS) $(ARGS)

# The other tests import Lightning, PyKEEN or Jupyter, or start servers, which takes too long.
QUICK ?= $(addprefix tests/,contract embeddings kg loading text tfrecord measurements cli test_vocabulary.py)
quick: build $(VENV)/.with-test
	$(PYTEST) --quiet -m "not slow" $(QUICK) $(ARGS)

docs: build $(VENV)/.with-test
	$(BIN)/python docs/make_api.py

test-peers: build $(VENV)/.with-test $(VENV)/.with-peers
	$(BIN)/python -m pytest tests/peers/test_*.py $(ARGS)

# TorchRec would bring the CUDA build of FBGEMM, so each package is named.
TORCHREC := torchrec==1.8.0 fbgemm-gpu-cpu==1.8.0 tensordict pyre-extensions typing-inspect \
	cloudpickle orjson pyvers importlib-metadata zipp
test-sharded: build $(VENV)/.with-test
	$(PIP) --no-deps --upgrade --target build/torchrec $(TORCHREC)
	PYTHONPATH="$(abspath build/torchrec)" $(BIN)/python -m pytest tests/sharded/test_*.py $(ARGS)

# The package's own environment has version 5.
test-transformers-4: build $(VENV)/.with-test
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target build/transformers-4 \
		"transformers==4.57.*" "tokenizers==0.22.*" "huggingface-hub==0.36.*" "datasets==4.0.*"
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH="$(abspath build/transformers-4)" \
		$(BIN)/python -m pytest tests/compat/test_huggingface.py $(ARGS)

test-install: build $(VENV)/.with-test $(VENV)/.with-lint
	$(BIN)/python -m mypy.stubtest --concise --mypy-config-file pyproject.toml --allowlist tests/stubtest_allowlist.txt \
		$(subst /,.,$(basename $(filter %.pyx,$(NATIVE))))
	tests/check_install.sh "$(abspath $(BIN))/python"

# The programs are linked statically, so that qemu needs no Arm libraries.
ARM_CXX ?= aarch64-linux-gnu-g++
ARM_RUN ?= qemu-aarch64
test-arm: build $(VENV)/.with-test
	mkdir -p build/arm
	for program in same_bytes pool_race; do \
		$(ARM_CXX) -std=c++17 -O3 -pthread -static -Itorchkg_data/_native \
			tests/native/$$program.cpp -o build/arm/$$program || exit 1; \
	done
	$(BIN)/python -m tests.native.same_bytes $(ARM_RUN) build/arm/same_bytes
	$(ARM_RUN) build/arm/pool_race

demo: build
	$(BIN)/torchkg-data demo $(if $(DATA),"$(DATA)")

lint: build $(VENV)/.with-test $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter %.pyx %.pxd,$(NATIVE))
	$(BIN)/mypy --strict torchkg_data
	$(BIN)/lint-imports

# The sanitizers get a second copy of the package. IN_CHECKED runs Python on that copy.
CHECKED := build/sanitized
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
IN_CHECKED = cd $(CHECKED) && ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	"$(abspath $(BIN))/python"

.PHONY: checked-copy
checked-copy: build $(VENV)/.with-test
	mkdir -p $(CHECKED) && ln -sfn "$(abspath ../shared)" build/shared
	tar -c --exclude='*.so' torchkg_data tests examples setup.py pyproject.toml README.md LICENSE | tar -x -C $(CHECKED)
	cd $(CHECKED) && CC=gcc CXX=g++ TORCHKG_DATA_FLAGS="-O1 -fno-inline $(SANITIZE)" \
		"$(abspath $(BIN))/python" setup.py --quiet build_ext --inplace

# The last four of these measure or cap memory, to which the sanitizers add.
UNCHECKED := real or roberta or pykeens or across_ranks or two_ranks or neither_copied or least_budget_holds \
	or within_the_caps or a_cap_on_memory
sanitize: checked-copy
	g++ -std=c++17 -O1 -g -pthread -fsanitize=thread -Itorchkg_data/_native tests/native/pool_race.cpp -o build/pool_race
	setarch -R build/pool_race
	g++ -std=c++17 -g -pthread -fsanitize=thread -Itorchkg_data/_native tests/native/same_bytes.cpp -o build/same_bytes
	$(BIN)/python -m tests.native.same_bytes setarch -R build/same_bytes
	$(IN_CHECKED) -m pytest -q --capture=sys tests/embeddings tests/kg tests/tfrecord tests/measurements tests/text \
		tests/loading/test_order.py -k 'not ($(UNCHECKED))' $(ARGS)

RUNS ?= 1000000
FILES ?= 5000
fuzz: checked-copy
	clang++ -std=c++17 -O1 -g -fsanitize=fuzzer $(SANITIZE) -Itorchkg_data/_native \
		tests/native/fuzz_targets.cpp -o build/fuzz_targets
	$(BIN)/python -m tests.fuzz.seeds build/corpus
	for target in id_text framing example lists sampler; do \
		TARGET=$$target setarch -R build/fuzz_targets -runs=$(RUNS) -max_len=600 -timeout=5 -verbosity=0 \
			-print_final_stats=1 -artifact_prefix=build/ build/corpus/$$target || exit 1; \
	done
	$(IN_CHECKED) -m tests.fuzz.readers $(FILES) $(RUNS)

bench: build $(VENV)/.with-bench
	$(BIN)/python -m benchmarks $(if $(OPENKE),--openke "$(OPENKE)") $(ARGS)

clean:
	rm -rf build dist $(VENV)/.built
	find torchkg_data -name '*.so' -delete

$(VENV)/.tools: constraints.txt
	@echo "Setting up $(VENV). Installing torch and compiling take a few minutes, once."
	@test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade setuptools Cython
	@touch $@

$(VENV)/.installed: $(VENV)/.tools pyproject.toml
	$(PIP) --no-build-isolation --editable .
	@touch $@ $(VENV)/.built

# Installing has built the extensions, so they are built again only if a source has changed.
$(VENV)/.built: $(NATIVE) | $(VENV)/.installed
	@test -f $@ -a -z "$$(find $(NATIVE) -newer $@ 2>&1)" || $(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@

# This installs an extra's packages without building the extensions again.
$(VENV)/.with-%: $(VENV)/.installed
	$(PIP) "torchkg-data[$*]"
	@touch $@
