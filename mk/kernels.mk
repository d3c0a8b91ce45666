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

arm64: arm64-root ## Cross-compile for arm64, into build/arm64
	+@$(ARM64_MAKE) all

.PHONY: arm64 arm64-root
