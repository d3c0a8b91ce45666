# The versions of CPython that Debian lacks, and py-spy. A t marks a free-threaded build.

PYTHON_VERSIONS ?= 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t
UNKNOWN_PYTHON := 3.8
PYTHONS := $(abspath $(BUILD))/interop/python

PY_SPY := $(abspath $(BUILD))/interop/py-spy/bin/py-spy

EMBEDDER := $(BUILD)/workloads/python/embedder

workloads: $(EMBEDDER)

$(EMBEDDER): tests/workloads/python/embedder.c
	$(call step,CC) $(CC) $(WORKLOAD_FLAGS) -o $@ $< -l:libpython3.11.so.1.0

# Of the benchmarks, only the one of Python needs micromamba.
bench: export DWELL_PY_SPY = $(PY_SPY)
bench: $(if $(findstring --only,$(ARGS)),$(if $(findstring python,$(ARGS)),$(PY_SPY)),$(PY_SPY))

interop-python: interop-python-layouts interop-python-unknown $(PYTHON_VERSIONS:%=interop-python-%)

interop-python-%: $(PYTHONS)-%/bin/python $(PY_SPY) all $(EMBEDDER) $(BUILD)/unit/python_lines_test
	@$< -VV
	@DWELL_PYTHON=$< $(BUILD)/unit/python_lines_test
	@DWELL_PYTHON=$< DWELL_PY_SPY=$(PY_SPY) $(LAUNCH) \
		tests/system/test_python.py $(if $(filter %t,$*),,tests/system/test_py_spy.py) $(ARGS)

interop-python-unknown: $(PYTHONS)-$(UNKNOWN_PYTHON)/bin/python all
	@DWELL_OLD_PYTHON=$< $(LAUNCH) tests/system/test_old_python.py $(ARGS)

$(PYTHONS)-%/bin/python:
	$(call conda_create,$(@D)/..) $(if $(filter %t,$*),python-freethreading,python)=$(*:t=)

$(PY_SPY):
	$(call conda_create,$(@D)/..) py-spy

print_layouts = mk/python_layouts.sh $(foreach v,$(PYTHON_VERSIONS),$(PYTHONS)-$(v)/include/python$(v))

python-layouts: $(PYTHON_VERSIONS:%=$(PYTHONS)-%/bin/python) ## Write CPython's layouts from its headers
	$(print_layouts) > $(BUILD)/python_layouts.c
	mv $(BUILD)/python_layouts.c daemon/collector/runtimes/python

interop-python-layouts: $(PYTHON_VERSIONS:%=$(PYTHONS)-%/bin/python)
	@! $(print_layouts) | diff - daemon/collector/runtimes/python/python_layouts.c | grep '^<'

.PHONY: interop-python interop-python-unknown interop-python-layouts python-layouts
