# The part of `make interop` for pushes and deploy/. Its peers are built from their makers' Go
# modules, with the Go on PATH.

FLEET := $(BUILD)/interop
FLEET_GO ?= go

interop-fleet: all workloads $(addprefix $(FLEET)/,collector pyroscope kubernetes compose/bin/docker-compose)
	$(FLEET)/kubernetes < deploy/daemonset.yaml
	$(FLEET)/compose/bin/docker-compose --file deploy/compose.yaml config --quiet
	@DWELL_FLEET=$(abspath $(FLEET)) $(LAUNCH) -m fleet tests/system/test_fleet.py $(ARGS)

# Optimizing them would take longer than the tests.
$(addprefix $(FLEET)/,collector pyroscope kubernetes): $(FLEET)/%: tests/interop/%/main.go tests/interop/%/go.mod
	$(call step,GO) CGO_ENABLED=0 $(FLEET_GO) -C $(<D) build -gcflags='all=-N -l -dwarf=false' -o $(abspath $@)

$(FLEET)/compose/bin/docker-compose:
	$(MICROMAMBA) create --yes --quiet --override-channels --channel conda-forge \
		--prefix $(abspath $(FLEET)/compose) docker-compose

.PHONY: interop-fleet
