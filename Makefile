PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: ingest test test-lowest bench bench-peers lint format docs wheel-check clean

# SRC reaches the shell through the environment, so that a path stays a path whatever it holds.
override SRC := $(value SRC)
export SRC

ingest: $(VENV)/.core
ifeq ($(SRC),)
	@$(BIN)/warphouse ingest examples/layer-* examples/llama-* examples/out-of-memory examples/two-ranks examples/vit-eager
	@$(BIN)/warphouse ingest examples/sampling --pattern '*/bsz{bsz}/{method}.*'
	@printf '\nThe kernels of two builds of one layer, joined across the profilers:\n\n'
	@$(BIN)/warphouse sql "FROM overview() WHERE run LIKE 'layer-%'"
	@printf '\nThe step and the first fix of vit-eager, a training loop that marks no ranges:\n\n'
	@$(BIN)/warphouse sql "SELECT finding FROM findings('vit-eager') LIMIT 2"
else
	@source="$$SRC"; case "$$source" in "~/"*) source="$$HOME/$${source#??}";; esac; \
	if [ -e "$$source" ]; then set -- "$$source"; else set -- $$source; fi; \
	$(BIN)/warphouse ingest -- "$$@"
	@$(BIN)/warphouse query overview
endif

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The same suite in an environment of its own, with each dependency at its lower bound.
test-lowest:
	mkdir -p build
	$(PYTHON) .ci/lowest.py > build/lowest.txt
	$(MAKE) test VENV=build/lowest PIP_OPTIONS='--constraint build/lowest.txt'

# mypy cannot follow an editable install's import hook, so it reads a tree of the installed shape.
lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/check_sql.py
	rm -rf build/typed && mkdir -p build/typed && cp -R warphouse build/typed && cp -R ingest queries schema build/typed/warphouse
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p warphouse

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)

# The peers get an environment of their own. Holistic Trace Analysis would otherwise bring Jupyter,
# and its critical path fails on pandas 3.
bench-peers:
	$(PYTHON) -m venv build/peers
	build/peers/bin/pip install --quiet tritonparse nsys-ai 'pandas<3' plotly networkx psutil pyyaml
	build/peers/bin/pip install --quiet --no-deps holistictraceanalysis

format: $(VENV)/.lint
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: $(VENV)/.core
	$(BIN)/python -m warphouse._wording.reference docs

wheel-check: $(VENV)/.core
	sh .ci/wheel-check $(BIN)/python

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "warphouse needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@$(BIN)/python -m compileall -q warphouse ingest queries schema
	@touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(PIP_OPTIONS) --editable '.[$*]'
	@$(BIN)/python -m compileall -q warphouse ingest queries schema
	@touch $@ $(VENV)/.core

clean:
	rm -rf $(VENV) build dist *.egg-info
