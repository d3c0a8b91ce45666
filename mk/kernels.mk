# `make test-kernels`: the guests of both architectures. docs/testing.md describes them.

ARM64_BUILD := $(BUILD)/arm64
ARM64_ROOT := $(abspath $(ARM64_BUILD))/root
ARM64_PACKAGES := $(shell awk '$$1 == "arm64" || ($$1 == "build" && $$2 ~ /-dev$$/) { print $$2 }' \
	mk/packages.txt)

# The cross compiler would take some headers from its own C library, which is of another version.
ARM64_CC := aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT) \
	-isystem =/usr/include/aarch64-linux-gnu -isystem =/usr/include
ARM64_PKG_CONFIG := $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig

# The ordinary rules, with the cross compiler and the root's libraries.
ARM64_MAKE = PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) PKG_CONFIG_LIBDIR=$(ARM64_PKG_CONFIG) GOARCH=arm64 \
	$(MAKE) BUILD=$(ARM64_BUILD) SYSROOT=$(ARM64_ROOT) CC='$(ARM64_CC)' CXX=aarch64-linux-gnu-g++

arm64-root:
	@$(PACKAGES) install build cross
	@mkdir -p $(ARM64_BUILD)
	@echo $(ARM64_PACKAGES) | cmp -s - $(ARM64_ROOT)/packages || { \
		echo "Unpacking Debian for arm64 into $(ARM64_BUILD)/root" && \
		$(PYTHON) tests/guest/arm64_root.py $(ARM64_ROOT) $(ARM64_PACKAGES) && \
		echo $(ARM64_PACKAGES) >$(ARM64_ROOT)/packages; }

arm64: arm64-root ## Cross-compile dwell and the workloads for arm64, into build/arm64
	+@$(ARM64_MAKE) $(JOBS) all arm64-workloads

# The verifier sees what the compiler made, so each clang's programs must pass on each kernel.
CLANGS ?= clang-14 clang-19
SETUPS ?= $(foreach kernel,$(KERNELS),$(CLANGS:%=amd64_$(kernel)_%) arm64_$(kernel))

# A part is what one guest runs: the tests that depend on the kernel, or the others of some files,
# as in `cpu+output`. Listing those also leaves their bytecode, which a guest is slow to make.
FILES_amd64 = $(shell $(PYTHON) -m pytest -q --collect-only -m 'not guest' tests/system | \
	sed -n 's/.*test_\(\w*\)\.py::.*/\1/p' | sort -u)
# The other files need programs that are for x86-64, or that the arm64 root lacks.
FILES_arm64 := calls command_line cpu differences events events_command history lifecycle memory \
	monitoring output probe_safety processes requests scope stalls wakers watchdog
parts_of = $(or $(PARTS),guest \
	$(shell echo $(FILES_$(firstword $(subst _, ,$(1)))) | xargs -n 3 | tr ' ' +))
RESULTS := $(BUILD)/kernels

test-kernels: ## Run all system tests in guests: on each of KERNELS, by each of CLANGS and on arm64
	@$(PACKAGES) install build deb test cross
	@$(MAKE) $(JOBS) all workloads $(CLANGS:%=all-by-%) arm64
	@$(MAKE) test-parts

all-by-%:
	@$(MAKE) BUILD=$(BUILD)/$* CLANG=$* all

test-parts:
	@$(MAKE) $(JOBS) --keep-going \
		$(foreach setup,$(SETUPS),$(patsubst %,$(RESULTS)/$(setup)/%.passed,$(call parts_of,$(setup))))

of_setup = $(word $(1),$(subst _, ,$(*D)))
tests_of_part = $(if $(filter guest,$(*F)),-m 'guest or arm64',--paced -m 'not (guest or arm64)' \
	$(patsubst %,tests/system/test_%.py,$(subst +, ,$(*F))))

$(RESULTS)/%.passed: $(wildcard $(BUILD)/dwell $(BUILD)/*/dwell tests/system/*.py tests/harness/*.py)
	@mkdir -p $(@D)
	@start=$$(date +%s); DWELL_VARIANT=$(call of_setup,3) $(PYTHON) tests/system/launch.py \
		--architecture $(call of_setup,1) --kernel $(call of_setup,2) $(tests_of_part) \
		--verbose --durations=5 >$(RESULTS)/$*.log 2>&1; status=$$?; \
	echo "$*, $$(($$(date +%s) - start)) s: $$(tail -n 1 $(RESULTS)/$*.log | tr -d =)"; exit $$status
	@touch $@

test-arm64-%:
	@$(PYTHON) tests/system/launch.py --architecture arm64 --kernel $* -m 'guest or arm64' $(ARGS)

# Workloads. These rules serve the inner make, whose BUILD is build/arm64.

GO ?= /usr/lib/go/bin/go

# The ways in which tour.c is compiled.
TOUR_frame_pointers := -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer
TOUR_no_frame_pointers :=
TOUR_signed := -fno-omit-frame-pointer -mbranch-protection=pac-ret
TOUR_signed_leaves := -march=armv8.3-a -mbranch-protection=bti+pac-ret+leaf+b-key
TOUR_no_cfi := -mbranch-protection=pac-ret -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables
TOURS := frame_pointers no_frame_pointers signed signed_leaves no_cfi

STEPPED := $(TOURS:%=$(BUILD)/workloads/arm64/stepped_%)
ARM64_WORKLOADS := $(STEPPED) $(addprefix $(BUILD)/workloads/arm64/,places signals gopher)

# Debian's rustc has no library for another architecture, and most of stacks/ is for x86-64.
arm64-workloads: $(filter-out %_rust,$(WORKLOADS)) $(BUILD)/workloads/deep_caller $(ARM64_WORKLOADS) \
	$(addprefix $(BUILD)/workloads/stacks/,heir marked stuck libplugin.so)

$(BUILD)/workloads/arm64/places: WORKLOAD_FLAGS += -mbranch-protection=pac-ret

$(BUILD)/workloads/arm64/tour_%.o: tests/workloads/arm64/tour.c
	$(call step,CC) $(CC) $(WORKLOAD_FLAGS) $(TOUR_$*) -MD -MP -c -o $@ $<

$(STEPPED): $(BUILD)/workloads/arm64/stepped_%: tests/workloads/arm64/stepped.c \
		$(BUILD)/workloads/arm64/tour_%.o
	$(call step,CC) $(CC) $(WORKLOAD_FLAGS) -MD -MP -Wl,-z,lazy -o $@ $< $(filter %.o,$^)

.PHONY: arm64 arm64-root arm64-workloads test-kernels test-parts
