# Lab tests take turns, since a machine holds one lab.
LAB_TESTS = cargo test --locked --test integration -- --ignored --test-threads 1
SHELL_SCRIPTS = $(shell grep -rlE '^\#(!.*\b(ba)?sh$$| shellcheck shell=)' .ci scripts tests)

.PHONY: k8s-cluster check test test-all test-vm test-versions test-install bench lint docs dist demo clean

k8s-cluster:
	cargo build --release --locked
	install target/release/k8s-cluster $@

# The quick tests: no root, no lab.
check:
	cargo test --locked

test: check
	scripts/with-lab $(LAB_TESTS) scenarios::core

test-all: test
	scripts/with-lab $(LAB_TESTS) scenarios::slow

# The next three are too slow for .ci/run.
test-vm: k8s-cluster
	scripts/test-vm

test-versions:
	scripts/with-lab $(LAB_TESTS) scenarios::versions

test-install:
	scripts/with-lab scripts/test-install

bench:
	scripts/bench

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
