# Each target first makes .venv, if it isn't there.
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro test install
repro: install
	@test -e .git || git init --quiet
	.venv/bin/dvc repro

test: install
	.venv/bin/nox

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[dev,onnx,cluster]"
	@touch $@
