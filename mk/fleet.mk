# The part of `make interop` for pushes and deploy/. Its peers are built from their makers' Go
# modules, with the Go on PATH.

FLEET := $(BUILD)/interop
FLEET_GO ?= go
FLEET_PEERS := $(addprefix $(FLEET)/,collector elastic grafana kubernetes parca pyroscope)

interop-fleet: all workloads $(FLEET_PEERS) $(FLEET)/compose/bin/docker-compose
	$(FLEET)/grafana < deploy/grafana/dashboard.json
	$(FLEET)/kubernetes < deploy/daemonset.yaml
	$(FLEET)/compose/bin/docker-compose --file deploy/compose.yaml config --quiet
	@DWELL_FLEET=$(abspath $(FLEET)) $(LAUNCH) -m fleet \
		tests/system/test_elastic.py tests/system/test_fleet.py tests/system/test_scraping.py $(ARGS)

# Optimizing them would take longer than the tests.
$(FLEET_PEERS): $(FLEET)/%: tests/interop/%/main.go tests/interop/%/go.mod
	$(call step,GO) CGO_ENABLED=0 $(FLEET_GO) -C $(<D) build -gcflags='all=-N -l -dwarf=false' -o $(abspath $@)

$(FLEET)/compose/bin/docker-compose:
	$(call conda_create,$(FLEET)/compose) docker-compose

.PHONY: interop-fleet
