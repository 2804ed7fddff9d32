PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
OFFLINE_LESSONS := $(wildcard notebooks/0*.ipynb)
MODEL_LESSONS := $(wildcard notebooks/1*.ipynb)
NBVAL := --nbval --nbval-current-env

.PHONY: lab install test lint verify notebooks bench html instructor pins

lab: $(READY)
	$(BIN)/qlab lab my-lessons

install: $(READY)

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "qlab needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m qlab.warm_up
	touch $@

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadscope $(NBVAL) tests $(OFFLINE_LESSONS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

verify: $(READY)
	$(BIN)/pytest $(NBVAL) verify $(MODEL_LESSONS)

notebooks: $(READY)
	$(BIN)/python -m tools.store_outputs

bench: $(READY)
	$(BIN)/python -m benchmarks

html: $(READY)
	$(BIN)/python -m tools.static_course build/html

instructor: $(READY)
	$(BIN)/python -m tools.instructor_copy build/instructor

# Needs uv. Moves every pin to the newest release that pyproject.toml allows.
pins:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --upgrade \
		--no-annotate --custom-compile-command "make pins" --quiet --output-file requirements.txt
