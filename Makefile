# `make run` and `make test` need only Python 3.11 or later: they set up their own environment.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO ?= .demo
PORT ?= 10025
DEB_FOLDER ?= .

.PHONY: run test lint deb starter bench picture

run: $(VENV)/.installed
	@mkdir -p $(DEMO)/Maildir/cur $(DEMO)/Maildir/new $(DEMO)/Maildir/tmp
	@exec $(BIN)/python examples/run.py $(PORT) $(DEMO)/Maildir

test: $(VENV)/.developing
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

deb:
	@debian/build $(DEB_FOLDER)

# CORPORA holds the unpacked corpora: see models/README.md.
starter: $(VENV)/.installed
	$(BIN)/python models/build_starter.py $(CORPORA) models/starter.db

# CORPORA holds the unpacked corpora: see docs/benchmarks.md.
bench: $(VENV)/.developing
	$(BIN)/python -m bench.peers $(CORPORA)

picture: $(VENV)/.developing
	$(BIN)/python -m rig.picture docs/web.png

$(VENV)/.installed: pyproject.toml setup.py $(wildcard spamnb/_speedups/*.p[xy][ix])
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[web]'
	@touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[test,lint]'
	@touch $@
