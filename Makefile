RELEASE = $(or $(CARGO_TARGET_DIR),target)/release/k8s-cluster
SHELL_SCRIPTS = $(shell grep -rlE '^\#(!.*\b(ba)?sh$$| shellcheck shell=)' .ci scripts tests)

# Scenarios run the optimised binary, unless LAB_BINARY names another. They take turns, since a machine holds one lab.
SCENARIOS = LAB_BINARY="$(abspath $(or $(LAB_BINARY),$(RELEASE)))" scripts/with-lab \
	scripts/time-tests --locked --test integration -- --ignored

# Scenarios run in folders of their own.
LAB_PATHS = LAB_UPSTREAM LAB_UPSTREAM_MANIFESTS LAB_EARLIER_BINARY
$(foreach path,$(LAB_PATHS),$(if $($(path)),$(eval override export $(path) := $(abspath $($(path))))))

# Without the upstream manifests, the scenarios that need them are left out, and cargo lists them as ignored.
ifeq ($(LAB_UPSTREAM_MANIFESTS),)
LIST_SKIPPED = cargo test --locked --test integration -- ::upstream::
SKIP_UPSTREAM = --skip ::upstream::
endif

# The full names of the scenarios that these filters match. It fails if there are none.
names = cargo test --quiet --locked --test integration -- --list --ignored $(1) $(SKIP_UPSTREAM) | \
	sed -n 's/: test$$//p' | grep .

.PHONY: k8s-cluster release lab-binary check test test-all test-upstream test-faults scenario test-vm test-versions \
	test-install bench bench-scale lint docs dist demo clean

k8s-cluster: release
	install $(RELEASE) $@

release:
	cargo build --release --locked

lab-binary: $(if $(LAB_BINARY),,release)

# The quick tests: no root, no lab. They mostly wait, so more of them run at once than there are cores.
check:
	cargo test --locked -- --test-threads 16

test: check lab-binary
	$(SCENARIOS) ::core::

# With SLICE, a commit's hash, it adds that commit's slice of the fault scenarios.
# They all run in one process, so that the saved cluster is built once.
test-all: check lab-binary
	$(LIST_SKIPPED)
	set -e; \
	usual=$$($(call names,scenarios:: --skip ::faults:: --skip ::versions:: --skip ::real_parts:: --skip ::earlier_release::)); \
	slice=$(if $(SLICE),$$($(call names,::faults::) | scripts/fault-slice $(SLICE)),1/1); \
	set -- $$slice; export LAB_STRIKES=$$1; shift; \
	$(SCENARIOS) --exact $$usual "$$@"

# The scenarios whose names contain NAME, with each command that they run.
scenario: lab-binary
	$(if $(NAME),,$(error name a scenario, as in: make scenario NAME=two_commands))
	$(SCENARIOS) --nocapture $(NAME)

# The next five are too slow for .ci/run.
test-upstream: $(if $(LAB_UPSTREAM),lab-binary)
ifeq ($(LAB_UPSTREAM),)
	@echo "The upstream tests were NOT run: LAB_UPSTREAM names no folder of real parts. See docs/lab.md." >&2
else
	$(SCENARIOS) ::real_parts::
endif

test-faults: lab-binary
	$(LIST_SKIPPED)
	$(SCENARIOS) ::faults:: $(SKIP_UPSTREAM)

test-vm: k8s-cluster
	scripts/test-vm

test-versions: lab-binary
	$(SCENARIOS) scenarios::versions

test-install:
	scripts/with-lab scripts/test-install

bench:
	scripts/bench

bench-scale: release
	TEST_BINARY="$(abspath $(RELEASE))" cargo test --locked --test integration -- --ignored --nocapture scale::

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	shellcheck $(SHELL_SCRIPTS)
	actionlint
	ruff check --no-cache tests
	mypy --strict --cache-dir /dev/null tests/lab tests/fixtures tests/bench

docs:
	UPDATE_DOCS=1 cargo test --locked --bin k8s-cluster the_page_of_commands

dist:
	scripts/dist

demo: k8s-cluster
	scripts/demo

clean:
	cargo clean
	rm -f k8s-cluster
