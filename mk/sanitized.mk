# The system tests against a daemon that is built with sanitizers. docs/testing.md describes them.

SANITIZERS ?= address thread
SANITIZE_address := $(SANITIZE)
SANITIZE_thread := -O1 -g1 -fsanitize=thread

# ThreadSanitizer makes dwell ten times slower, so it gets the files whose subject is threads: those
# of requests, the history, pushes and captures.
SANITIZED_TESTS_thread := $(patsubst %,tests/system/test_%.py,requests history push events calls \
	probe_safety stalls lifecycle)

# The default quarantine alone would fill --max-memory, and a worker is meant to meet its limit.
# A race ends the daemon at once, since a stop that runs out of time would not report it.
SANITIZED_LAUNCH = ASAN_OPTIONS=quarantine_size_mb=8:allocator_may_return_null=1 \
	TSAN_OPTIONS=halt_on_error=1 DWELL_VARIANT=$* $(LAUNCH)

test-sanitized: ## Run the system tests under ASan and UBSan, and the threaded parts under TSan
	@$(PACKAGES) install build deb test
	@$(MAKE) $(JOBS) workloads
	@$(MAKE) -j1 --keep-going $(SANITIZERS:%=test-sanitized-%)

test-sanitized-%:
	@$(MAKE) $(JOBS) BUILD=$(BUILD)/$* CFLAGS='$(SANITIZE_$*)' HARDENING= all
	@$(if $(ARGS),,$(SANITIZED_LAUNCH) --together -m 'not unsanitized and not alone' $(SANITIZED_TESTS_$*))
	@$(SANITIZED_LAUNCH) $(if $(ARGS),-m 'not unsanitized' $(ARGS), \
		-m 'not unsanitized and alone' $(SANITIZED_TESTS_$*))

.PHONY: test-sanitized
