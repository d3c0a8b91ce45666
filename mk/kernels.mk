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
ARM64_MAKE = PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) PKG_CONFIG_LIBDIR=$(ARM64_PKG_CONFIG) \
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

test-kernels: ## Run the kernel-dependent system tests in x86-64 guests, for each of CLANGS, and on arm64
	@$(PACKAGES) install build deb test cross
	@$(MAKE) $(JOBS) all workloads arm64
	@$(MAKE) -j1 --keep-going $(CLANGS:%=test-with-%) test-arm64

# The verifier sees what the compiler made, so each clang's programs must pass on each kernel.
CLANGS ?= clang-14 clang-19

test-with-%: workloads
	@$(MAKE) $(JOBS) BUILD=$(BUILD)/$* CLANG=$* all
	@DWELL_VARIANT=$* $(MAKE) -j2 --keep-going --output-sync=target $(KERNELS:%=test-guest-%)

test-arm64: arm64 ## Run only the arm64 guests, on each of KERNELS
	@$(MAKE) -j2 --keep-going --output-sync=target $(KERNELS:%=test-arm64-%)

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
arm64-workloads: $(filter-out %_rust,$(WORKLOADS)) $(ARM64_WORKLOADS) \
	$(addprefix $(BUILD)/workloads/stacks/,marked stuck libplugin.so)

$(BUILD)/workloads/arm64/places: WORKLOAD_FLAGS += -mbranch-protection=pac-ret

$(BUILD)/workloads/arm64/tour_%.o: tests/workloads/arm64/tour.c
	$(call step,CC) $(CC) $(WORKLOAD_FLAGS) $(TOUR_$*) -MD -MP -c -o $@ $<

$(STEPPED): $(BUILD)/workloads/arm64/stepped_%: tests/workloads/arm64/stepped.c \
		$(BUILD)/workloads/arm64/tour_%.o
	$(call step,CC) $(CC) $(WORKLOAD_FLAGS) -MD -MP -Wl,-z,lazy -o $@ $< $(filter %.o,$^)

$(BUILD)/workloads/arm64/%: tests/workloads/arm64/%.go
	$(call step,GO) GOARCH=arm64 GOROOT= GOCACHE=$(abspath $(BUILD))/go $(GO) build -o $@ $<

.PHONY: arm64 arm64-root arm64-workloads test-arm64 test-kernels
