# Lab tests take turns, since a machine holds one lab.
LAB_TESTS = cargo test --locked --test integration -- --ignored --test-threads 1
SHELL_SCRIPTS = $(shell grep -rlE '^\#(!.*\b(ba)?sh$$| shellcheck shell=)' .ci scripts tests)

.PHONY: k8s-cluster check test test-all test-vm bench lint demo clean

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

# A host with its own kernel, under QEMU. Too slow for CI.
test-vm: k8s-cluster
	scripts/test-vm

bench:
	scripts/bench

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	shellcheck $(SHELL_SCRIPTS)
	ruff check --no-cache tests
	mypy --strict --cache-dir /dev/null tests/lab tests/fixtures tests/bench

demo: k8s-cluster
	scripts/demo

clean:
	cargo clean
	rm -f k8s-cluster
