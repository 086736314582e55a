# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
LOG ?= build/sample.csv
OPTIONS ?= $(if $(filter build/sample.csv,$(LOG)),--window 1d)

.PHONY: demo test lint

demo: .venv/installed $(if $(filter build/sample.csv,$(LOG)),build/sample.csv)
	rm -rf build/demo
	$(BIN)/streamtemp replay "$(LOG)" --state build/demo $(OPTIONS)
	@echo "Now try: $(BIN)/streamtemp recommend NODE --state build/demo --explain"

test: .venv/tools-installed
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/tools-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

build/sample.csv: | .venv/installed
	mkdir -p build
	$(BIN)/python -m streamtemp.sample $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet -e ".[report]"
	touch $@

.venv/tools-installed: .venv/installed
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet -e ".[serve,kafka,redis]" --group test --group lint
	touch $@
