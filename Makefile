# Every target installs what it lacks into .local/.

PYTHON ?= python3
VENV := .local/venv/bin
LINTERS := .local/linters/bin
INSTALL := $(PYTHON) -m infra.install
STACK ?= furrow

export CHECKPOINT_DISABLE := 1
export SAM_CLI_TELEMETRY := 0

.PHONY: help demo test lint test-rust test-e2e test-engines test-sam chaos bench stack stack-down \
	package deploy build tools python lambda
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

demo: build ## Take an example from plan to outputs, with no AWS account
	@$(PYTHON) -m infra.demo

test: lint test-rust test-e2e ## Every check that needs no Docker

lint: python ## Formatting, lints and types
	@$(INSTALL) linters
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
	$(VENV)/ruff format --check infra tests
	$(VENV)/ruff check infra tests
	$(VENV)/mypy
	$(VENV)/shellcheck .ci/run fuzz/run git/src/*.sh
	$(LINTERS)/biome ci --error-on-warnings
	$(LINTERS)/actionlint -shellcheck $(VENV)/shellcheck .github/workflows/*.yml examples/github-actions/*.yml
	$(VENV)/sam validate --lint --region us-east-1
	$(VENV)/cfn-lint infra/workspace-role.yaml

# Compiling comes first because it may download, which the emulator's wrapper does not allow.
test-rust: tools ## The crates' tests, beside an AWS emulator
	cargo test --workspace --no-run
	$(VENV)/python -m infra.emulator cargo test --workspace $(ARGS)

# More processes than cores, because many tests wait for a lease or a cloud.
test-e2e: tools build ## The end-to-end suites; ARGS goes to pytest
	@$(INSTALL) cloud-init cluster system
	$(VENV)/pytest -n 4 --dist worksteal $(ARGS)

test-engines: tools build ## Every history and the main job on every engine, and 300 generated histories
	FURROW_ALL_ENGINES=1 FURROW_HISTORIES=$${FURROW_HISTORIES:-300} $(VENV)/pytest -n 4 --dist worksteal \
		tests/test_histories.py tests/test_engine_versions.py $(ARGS)

test-sam: tools build ## Every sample event through `sam local invoke`; needs Docker
	$(VENV)/pytest -m docker $(ARGS)

chaos: tools build ## Kill 200 applies at seeded moments, and cancel 50
	FURROW_KILLS=200 FURROW_CANCELS=50 $(VENV)/pytest -n 3 --dist worksteal --timeout 0 -rP \
		tests/test_chaos.py tests/test_journal.py $(ARGS)

bench: tools ## Measure a release build
	@$(INSTALL) cluster
	cargo build --workspace --release
	PYTHONPATH=. $(VENV)/python tests/bench.py $(ARGS)

stack: tools build ## Deploy to a local emulator and write .local/stack.env
	@$(VENV)/python -m infra.stack up

stack-down: python ## Stop that emulator, and forget all that it held
	@$(VENV)/python -m infra.stack down

package: lambda ## Put release builds of the functions, the command and the crates in dist/
	$(PYTHON) -m infra.package command crates

deploy: python lambda ## Deploy to the current AWS account; see docs/deploying.md
	$(VENV)/python -m infra.deploy --stack $(STACK) $(ARGS)

build:
	cargo build --workspace

lambda:
	@$(INSTALL) cross
	$(PYTHON) -m infra.package functions

tools:
	@$(INSTALL) python tofu terraform providers older-engines older-providers

python:
	@$(INSTALL) python
