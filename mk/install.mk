# `make install` and the Debian package. docs/running.md describes both.

UNIT_DIR ?= $(PREFIX)/lib/systemd/system

BINARY_PATH = $(PREFIX)/bin/dwell
UNIT_PATH = $(UNIT_DIR)/dwell.service
SOCKET_PATH = $(UNIT_DIR)/dwell.socket
USER_PATH = $(PREFIX)/lib/sysusers.d/dwell.conf
MANUAL_PATH = $(PREFIX)/share/man/man1/dwell.1
COMPLETION_PATH = $(PREFIX)/share/bash-completion/completions/dwell
EXAMPLES := deploy/dwell.conf deploy/dwell.service.d/jvm-attach.conf
EXAMPLE_DIR = $(PREFIX)/share/doc/dwell/examples
# An installation under any other prefix leaves /etc alone.
CONFIG_PATH = $(if $(filter /usr /usr/local,$(PREFIX:/=)),/etc/dwell/dwell.conf)

install: $(BUILD)/dwell ## Install the program, its service and its manual under DESTDIR and PREFIX
	install -D -m 755 $< $(DESTDIR)$(BINARY_PATH)
	install -D -m 644 deploy/dwell.service $(DESTDIR)$(UNIT_PATH)
	sed -i 's|/usr/local/bin/dwell|$(BINARY_PATH)|' $(DESTDIR)$(UNIT_PATH)
	install -D -m 644 deploy/dwell.socket $(DESTDIR)$(SOCKET_PATH)
	install -D -m 644 deploy/dwell.sysusers $(DESTDIR)$(USER_PATH)
	install -D -m 644 -t $(DESTDIR)$(EXAMPLE_DIR) $(EXAMPLES)
	install -D -m 644 /dev/null $(DESTDIR)$(MANUAL_PATH)
	install -D -m 644 /dev/null $(DESTDIR)$(COMPLETION_PATH)
	$< manual > $(DESTDIR)$(MANUAL_PATH)
	$< completion > $(DESTDIR)$(COMPLETION_PATH)
	$(if $(CONFIG_PATH),test -e $(DESTDIR)$(CONFIG_PATH) || \
		install -D -m 644 deploy/dwell.conf $(DESTDIR)$(CONFIG_PATH))

uninstall: ## Remove what `make install` installed, but for changed settings and the history
	$(RM) $(addprefix $(DESTDIR),$(BINARY_PATH) $(UNIT_PATH) $(SOCKET_PATH) $(USER_PATH) \
		$(MANUAL_PATH) $(COMPLETION_PATH) $(addprefix $(EXAMPLE_DIR)/,$(notdir $(EXAMPLES))))
	$(if $(CONFIG_PATH),! cmp -s deploy/dwell.conf $(DESTDIR)$(CONFIG_PATH) || \
		$(RM) $(DESTDIR)$(CONFIG_PATH))

VERSION := $(shell sed -n 's/.*DWELL_VERSION "\(.*\)"/\1/p' daemon/base/version.h)
DEB := $(BUILD)/dwell_$(VERSION)_$(shell dpkg --print-architecture 2>/dev/null).deb
DEB_DIR := $(BUILD)/deb

deb: ## Build the Debian package, into build/
	@$(PACKAGES) install build deb
	@$(MAKE) $(JOBS) $(DEB)

# debhelper works in its current directory, and leaves the package in the one above.
$(DEB): $(BUILD)/dwell LICENSE mk/install.mk $(EXAMPLES) $(wildcard deploy/dwell.s* deploy/debian/*)
	$(call step,DEB) $(RM) -r $(DEB_DIR) && \
		$(MAKE) -s install DESTDIR=$(DEB_DIR)/staged PREFIX=/usr UNIT_DIR=/lib/systemd/system
	@cp -r deploy/debian $(DEB_DIR) && cp LICENSE $(DEB_DIR)/debian/copyright
	@cd $(DEB_DIR) && MAKEFLAGS= DH_QUIET=1 debian/rules binary >log || { cat log; exit 1; }
	@test -f $@

lint-deb: deb ## Check the Debian package with lintian
	@$(PACKAGES) install lint
	@lintian --display-info --fail-on error,warning,info $(DEB)

.PHONY: install uninstall deb lint-deb
