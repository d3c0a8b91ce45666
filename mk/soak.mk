# A long run under churn. docs/testing.md says what it checks.

SOAK_SECONDS ?= 1800

soak: ## Run dwell under churn for SOAK_SECONDS, by default 30 minutes
	@$(PACKAGES) install build test
	@$(MAKE) $(JOBS) all workloads
	@PYTHONPATH=tests $(PYTHON) -m soak $(SOAK_SECONDS)

soak-short: ## The same for a minute
	@$(MAKE) soak SOAK_SECONDS=60

.PHONY: soak soak-short
