# Tests and benchmarks. docs/testing.md describes the layers.

# Debian's own, whatever comes first on PATH: the packages are installed for these.
PYTHON ?= /usr/bin/python3
RUSTC ?= /usr/bin/rustc

KERNELS ?= 6.1 6.12
# Less optimization and only lines for debug information halve the time to compile.
SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all

export DWELL_BUILD := $(abspath $(BUILD))

test: ## Run the unit tests, the system tests, and the guests' tests
	@$(PACKAGES) install build deb test
	@$(MAKE) $(JOBS) all workloads
	@$(MAKE) -j1 --keep-going test-side-by-side test-alone test-guests

# The unit tests are built and run in the time that the system tests spend asleep.
test-side-by-side:
	@$(MAKE) -j$(shell expr $$(nproc) + 1) --keep-going --output-sync=target test-together $(UNIT_RUNS)

# Unit tests

UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(filter %_test.c,$(UNIT_SOURCES)))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/san/%.o,$(filter-out %_test.c,$(UNIT_SOURCES)))
# The longest start first, so that none is left to run by itself at the end.
LONG_UNIT_TESTS := $(patsubst %,$(BUILD)/unit/%_test,go table_property dwarf_lines)
UNIT_RUNS := $(addsuffix .run,$(LONG_UNIT_TESTS) $(filter-out $(LONG_UNIT_TESTS),$(UNIT_TESTS)))

test-unit: ## Run the unit tests, under ASan and UBSan
	@$(MAKE) -j$(shell nproc) --keep-going --output-sync=target $(UNIT_RUNS)

$(BUILD)/unit/%.run: $(BUILD)/unit/%
	@$<

$(BUILD)/san/%.o: %.c | check-packages $(GENERATED)
	$(call step,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/san/gen/%.o: $(BUILD)/gen/%.c | $(GENERATED)
	$(call step,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(SANITIZE) -c -o $@ $<

$(BUILD)/san/libdwell.a: $(patsubst %,$(BUILD)/san/%,$(filter-out %/main.o,$(OBJECTS)))
	$(call step,AR) $(RM) $@ && $(AR) rcs $@ $^

$(BUILD)/unit/%: $(BUILD)/san/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/san/libdwell.a
	$(call step,LINK) $(CC) $(ALL_CFLAGS) $(SANITIZE) -fuse-ld=lld $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

# Workloads: the programs that system tests and benchmarks profile

WORKLOAD_SOURCES := $(wildcard $(addprefix tests/workloads/*.,c cc rs))
WORKLOAD_NAMES := $(basename $(notdir $(WORKLOAD_SOURCES)))
WORKLOADS := $(addprefix $(BUILD)/workloads/,$(patsubst lib%,lib%.so,$(WORKLOAD_NAMES)))
# No frame pointers, as in distributions' programs; no tail calls, so that a stack is as written.
WORKLOAD_FLAGS := -D_GNU_SOURCE -O2 -g -pthread -Wall -Wextra -Werror -Wshadow \
	-fomit-frame-pointer -fno-optimize-sibling-calls

workloads: $(WORKLOADS) $(addprefix $(BUILD)/workloads/,deep_caller idle_server futexes-musl)

$(BUILD)/workloads/lib%.so: tests/workloads/lib%.c
	$(call step,CC) $(CC) $(WORKLOAD_FLAGS) -MD -MP -shared -fPIC -Wl,-soname,$(@F) -o $@ $<

$(BUILD)/workloads/%: tests/workloads/%.c
	$(call step,CC) $(CC) $(WORKLOAD_FLAGS) -MD -MP -o $@ $< $(filter %.so,$^) -Wl,-rpath,'$$ORIGIN'

$(BUILD)/workloads/%-musl: tests/workloads/%.c tests/workloads/workload.h
	$(call step,CC) musl-gcc $(WORKLOAD_FLAGS) -o $@ $<

$(BUILD)/workloads/%: tests/workloads/%.cc
	$(call step,CXX) $(CXX) $(WORKLOAD_FLAGS) -MD -MP -o $@ $<

$(BUILD)/workloads/%: tests/workloads/%.rs
	$(call step,RUSTC) $(RUSTC) --edition 2021 -O -D warnings -o $@ $<

$(BUILD)/workloads/%: tests/workloads/%.go
	$(call step,GO) GOROOT= GOCACHE=$(abspath $(BUILD))/go $(GO) build -o $@ $<

$(BUILD)/workloads/deep_calls: WORKLOAD_FLAGS += -fno-omit-frame-pointer
$(BUILD)/workloads/probed: $(BUILD)/workloads/libprobed.so
$(BUILD)/workloads/three_paths: $(BUILD)/workloads/libburn.so

# System tests, here and in guests

LAUNCH = $(PYTHON) tests/system/launch.py

test-system: all workloads ## Run the system tests; with pytest's arguments in ARGS, one at a time
	@$(if $(ARGS),$(LAUNCH) $(ARGS),$(MAKE) -j1 --keep-going test-together test-alone)

test-together: all workloads
	@$(LAUNCH) --together -m 'not alone' $(ARGS)

test-alone: all workloads
	@$(LAUNCH) -m alone $(ARGS)

test-guests: all workloads ## Run the kernel-dependent system tests on each of KERNELS
	@$(MAKE) -j2 --keep-going --output-sync=target $(KERNELS:%=test-guest-%)

test-guest-%:
	@$(LAUNCH) --kernel $* -m guest $(ARGS)

bpf-budget: ## Print and check what each BPF program takes of the verifier's limits, in the guests
	@$(MAKE) test-guests ARGS=tests/system/test_bpf_budget.py

test-package: all workloads $(DEB) ## Install the package in a guest, and run it under systemd
	@$(LAUNCH) --kernel $(firstword $(KERNELS)) -m package $(ARGS)

$(BUILD)/generate_history: $(patsubst %,$(BUILD)/obj/%,tests/bench/generate_history.o \
		$(filter daemon/base/% daemon/profile/% daemon/server/history/% daemon/server/store/% %/schedule.o,$(OBJECTS)))
	$(call step,LINK) $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

bench: ## Measure dwell's cost beside offcputime and perf; ARGS=--quick only tries it out
	@$(PACKAGES) install build bench >&2
	@$(MAKE) $(JOBS) all workloads $(BUILD)/generate_history >&2
	@PYTHONPATH=tests $(PYTHON) -m bench $(ARGS)

.PHONY: test test-package test-side-by-side test-unit test-system test-together test-alone test-guests bpf-budget workloads bench
