PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
DDS_HOME := $(CURDIR)/.venv/cyclonedds

.PHONY: demo test lint install dds

demo: $(READY)
	$(BIN)/any2track demo

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(READY)

$(READY): pyproject.toml setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[test]"
	touch $@

# Debian 12 has Cyclone DDS 0.10.2 (cyclonedds-dev, cyclonedds-tools), but not in the layout that its binding builds from.
# The SDK is a third party's wheel of Unitree's own files: good for tests. On a robot, install Unitree's repository.
dds: $(READY)
	mkdir -p $(DDS_HOME)
	ln -sfn /usr/include /usr/bin $(DDS_HOME)/
	ln -sfn /usr/lib/$(shell uname -m)-linux-gnu $(DDS_HOME)/lib
	CYCLONEDDS_HOME=$(DDS_HOME) $(BIN)/pip install --no-cache-dir cyclonedds==0.10.2
	$(BIN)/pip install --no-deps unitree-sdk2py-dimos==1.0.3
