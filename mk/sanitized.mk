# The system tests against a daemon that is built with sanitizers. docs/testing.md describes them.

SANITIZERS ?= address thread
SANITIZE_address := $(SANITIZE)
SANITIZE_thread := -fsanitize=thread

# ThreadSanitizer makes dwell ten times slower, so it gets the files whose subject is threads: those
# of requests, the history, pushes and captures.
SANITIZED_TESTS_thread := $(patsubst %,tests/system/test_%.py,requests history push events calls \
	probe_safety stalls lifecycle)

test-sanitized: ## Run the system tests under ASan and UBSan, and the threaded parts under TSan
	@$(PACKAGES) install build deb test
	@$(MAKE) $(JOBS) workloads
	@$(MAKE) -j1 --keep-going $(SANITIZERS:%=test-sanitized-%)

test-sanitized-%:
	@$(MAKE) $(JOBS) BUILD=$(BUILD)/$* CFLAGS='-O1 -g $(SANITIZE_$*)' HARDENING= all
	@DWELL_VARIANT=$* $(LAUNCH) --together $(or $(ARGS),$(SANITIZED_TESTS_$*))

.PHONY: test-sanitized
