# Every target installs what it lacks into .local/.

PYTHON ?= python3
VENV := .local/venv/bin
LINTERS := .local/linters/bin
INSTALL := $(PYTHON) -m infra.install
STACK ?= furrow

export CHECKPOINT_DISABLE := 1
export SAM_CLI_TELEMETRY := 0
LINTING := RUSTC_WORKSPACE_WRAPPER=$(CURDIR)/infra/rustc cargo
SIMULATE := $(LINTING) test --workspace --lib -- simulation::every simulation::rollouts

.PHONY: help demo test check lint test-rust test-store test-e2e test-repeats test-matrix test-engines \
	test-sam chaos bench schemas stack stack-down package deploy build tools python lambda
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

demo: build ## Take an example from plan to outputs, with no AWS account
	@$(PYTHON) -m infra.demo

test: check test-store test-e2e ## Lints, the Rust tests and the end-to-end suites; needs no Docker

check: lint test-rust ## Lints and the Rust tests

lint: python ## Formatting, lints and types
	@$(INSTALL) linters
	cargo fmt --all --check
	cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
	$(LINTING) build --workspace
	$(LINTING) test --workspace --no-run
	cargo clippy --manifest-path tests/fuzz/Cargo.toml --target-dir target -- -D warnings
	$(VENV)/ruff format --check infra tests
	$(VENV)/ruff check infra tests
	$(VENV)/mypy
	$(VENV)/shellcheck .ci/run infra/rustc tests/fuzz/run crates/source/src/git/*.sh
	$(LINTERS)/biome ci --error-on-warnings
	$(LINTERS)/actionlint -shellcheck $(VENV)/shellcheck .github/workflows/*.yml examples/github-actions/*.yml
	$(VENV)/cfn-lint --regions us-east-1 --template template.yaml infra/workspace-role.yaml

test-rust: python ## The crates' tests, which need no emulator
	$(LINTING) test --workspace $(ARGS)

# Compiling comes first because it may download, which the emulator's wrapper does not allow.
test-store: python ## The storage contract, against an AWS emulator
	$(LINTING) test --workspace --test emulated --no-run
	$(VENV)/python -m infra.emulator env $(LINTING) test --workspace --test emulated

# More processes than cores, because many tests wait for a lease or a cloud.
test-e2e: tools build ## The end-to-end suites; ARGS goes to pytest
	@$(INSTALL) cloud-init cluster conftest gitea system
	$(VENV)/pytest -n 5 --dist worksteal $(ARGS)

test-repeats: ## The main tests again: on the stack, on other forges and engine versions, and with more seeds
	FURROW_SCHEDULES=1000 $(SIMULATE)
	FURROW_CASES=repeats $(MAKE) test-e2e

test-matrix: ## Each end-to-end test in every way
	FURROW_CASES=matrix $(MAKE) test-e2e

test-engines chaos: export FURROW_CASES := matrix
test-engines: tools build ## Every history and the main job on every engine, and 300 generated histories
	FURROW_ALL_ENGINES=1 FURROW_HISTORIES=$${FURROW_HISTORIES:-300} $(VENV)/pytest -n 4 --dist worksteal \
		tests/engines/test_histories.py tests/engines/test_engine_versions.py $(ARGS)

test-sam: tools build ## Every sample event through `sam local invoke`; needs Docker
	$(VENV)/pytest -m docker $(ARGS)

chaos: tools build ## Simulate 5,000 schedules, kill 200 applies at seeded moments, and cancel 50
	FURROW_SCHEDULES=5000 $(SIMULATE)
	FURROW_KILLS=200 FURROW_CANCELS=50 $(VENV)/pytest -n 3 --dist worksteal --timeout 0 -rP \
		tests/crashes -k "no_kill or cancels_during" $(ARGS)

bench: tools ## Measure a release build
	@$(INSTALL) cluster conftest
	cargo build --workspace --release
	PYTHONPATH=. $(VENV)/python tests/bench.py $(ARGS)

schemas: ## Generate schemas/ from the types
	FURROW_WRITE_SCHEMAS=1 $(LINTING) test --workspace --test schemas

stack: tools build ## Deploy to a local emulator and write .local/stack.env
	@$(VENV)/python -m infra.stack up

stack-down: python ## Stop that emulator, and forget all that it held
	@$(VENV)/python -m infra.stack down

package: lambda ## Put release builds of the functions, the command and the crates in dist/
	$(PYTHON) -m infra.package command crates

deploy: python lambda build ## Deploy to the current AWS account; see docs/deploying.md
	$(VENV)/python -m infra.deploy --stack $(STACK) $(ARGS)

build:
	$(LINTING) build --workspace

lambda:
	@$(INSTALL) cross
	$(PYTHON) -m infra.package functions

tools:
	@$(INSTALL) python tofu terraform terragrunt providers older-engines older-providers

python:
	@$(INSTALL) python
