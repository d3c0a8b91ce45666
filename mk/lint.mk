# Formatting, linters, and the compilation database for editors.

files_named = $(sort $(shell find bpf daemon include mk tests -name '$(1)'))
C_FILES = $(call files_named,*.[ch]) $(call files_named,*.cc)
SHELL_FILES = .ci/run deploy/debian/postrm $(call files_named,*.sh)
PYTHON_FILES = $(call files_named,*.py)

TIDY_SOURCES := $(BPF_SOURCES) $(SOURCES) $(UNIT_SOURCES) $(filter-out %.rs,$(WORKLOAD_SOURCES)) \
	$(FUZZ_SOURCES) $(wildcard tests/bench/*.c)
flags_for = $(strip $(if $(filter bpf/%,$(1)),$(BPF_FLAGS), \
	$(if $(filter tests/workloads/%,$(1)),$(WORKLOAD_FLAGS),$(ALL_CPPFLAGS) $(ALL_CFLAGS))))

lint: ## Check the format, the direction of includes and where runtimes are named, and run clang-tidy, shellcheck, flake8, mypy, tsc and eslint
	@$(PACKAGES) install build lint
	@$(MAKE) $(JOBS) --keep-going --output-sync=target all lint-format lint-includes lint-runtimes lint-shell lint-python lint-web lint-c

format: ## Format the C sources in place
	@$(PACKAGES) install lint
	@clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run -Werror $(C_FILES)

lint-includes:
	@$(PYTHON) mk/check_includes.py

lint-runtimes:
	@$(PYTHON) mk/check_runtime_names.py

lint-shell:
	@shellcheck $(SHELL_FILES)

# Test cases need no type hints; the code that they and the benchmarks stand on does.
lint-python:
	@$(PYTHON) -m flake8 $(PYTHON_FILES)
	@$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy --no-error-summary \
		$(filter-out %/conftest.py $(call files_named,test_*.py),$(PYTHON_FILES))

lint-c: $(TIDY_SOURCES:%=$(BUILD)/tidy/%.ok)

$(BUILD)/tidy/%.ok: % .clang-tidy | $(GENERATED)
	$(call step,TIDY) $(CLANG) $(call flags_for,$<) -M -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(call flags_for,$<) -fno-caret-diagnostics
	@touch $@

compile_command = {"directory": "$(CURDIR)", "file": "$(1)", \
	"command": "$(CLANG) $(call flags_for,$(1)) -c $(1)"}

compile_commands.json: $(TIDY_SOURCES) Makefile | $(GENERATED) ## Describe the build to editors
	@printf '%s,\n' $(foreach file,$(TIDY_SOURCES),'$(call compile_command,$(file))') | \
		sed '1s/^/[/; $$s/,$$/]/' > $@

.PHONY: lint format lint-format lint-includes lint-runtimes lint-shell lint-python lint-c
