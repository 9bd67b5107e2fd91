PYTHON ?= python3
EXTRAS ?= test
BIN = .venv/bin

.PHONY: demo test lint docs generated bench

demo: .venv/installed-$(EXTRAS)
	@echo "Validating a load with planted faults. It should fail, and say why."
	@$(BIN)/dq-outliers validate sample_suites/orders.csv --suite sample_suites/orders.yaml; test $$? -eq 1
	@echo "Open data_docs/index.html in a browser."

test: .venv/installed-$(EXTRAS)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-docs
	@mkdir -p build
	$(BIN)/python -c "$$LIST_PUBLIC_NAMES" > build/public-names.md
	$(BIN)/mkdocs build
	@echo "To read and search it, run: $(BIN)/mkdocs serve"

# A mkdocstrings directive for each public name, for docs/api.md. docs/rules.md has the rules.
define LIST_PUBLIC_NAMES
import dq_outliers as dq
for name in sorted(dq.__all__, key=str.lower):
    if dq.Rule not in getattr(getattr(dq, name), "__mro__", ())[1:]:
        print(f"::: dq_outliers.{name}\n")
endef
export LIST_PUBLIC_NAMES

generated: .venv/installed-$(EXTRAS)
	$(BIN)/python scripts/regenerate.py

bench: .venv/installed-$(EXTRAS) .venv-peers/installed
	$(BIN)/python benchmarks/compare.py $(CURDIR)/.venv-peers/bin/python

.venv/installed-%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@

.venv-peers/installed: benchmarks/requirements-peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	@touch $@
