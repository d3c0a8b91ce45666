# The programs whose exact stacks the system tests assert. Many are one source built in several ways.

STACKS := $(BUILD)/workloads/stacks
STACKS_SOURCES := $(wildcard tests/workloads/stacks/*.c)
STACKS_HEADER := tests/workloads/workload.h
AWKWARD_BUILDS := static static-pie no-pie musl musl-static

WORKLOAD_SOURCES += $(STACKS_SOURCES)

workloads: $(addprefix $(STACKS)/,$(filter-out plugin,$(basename $(notdir $(STACKS_SOURCES)))) \
	$(AWKWARD_BUILDS:%=awkward-%) marked-static lines-clang lines-no-pie libplugin.so libplugin-wide.so)

STACKS_CC = $(CC)
build_stacks_program = $(call step,CC) $(STACKS_CC) $(WORKLOAD_FLAGS) -o $@ $< $(STACKS_FLAGS)

$(STACKS)/%: tests/workloads/stacks/%.c $(STACKS_HEADER)
	$(build_stacks_program)

$(AWKWARD_BUILDS:%=$(STACKS)/awkward-%): tests/workloads/stacks/awkward.c $(STACKS_HEADER)
	$(build_stacks_program)

$(STACKS)/marked-static: tests/workloads/stacks/marked.c $(STACKS_HEADER)
	$(build_stacks_program)

$(STACKS)/lines-clang $(STACKS)/lines-no-pie: tests/workloads/stacks/lines.c $(STACKS_HEADER)
	$(build_stacks_program)

$(STACKS)/libplugin.so $(STACKS)/libplugin-wide.so: tests/workloads/stacks/plugin.c $(STACKS_HEADER)
	$(build_stacks_program)

$(STACKS)/stepped: $(STACKS)/libplugin.so

$(STACKS)/%-static: STACKS_FLAGS = -static
$(STACKS)/%-static-pie: STACKS_FLAGS = -static-pie
$(STACKS)/%-no-pie: STACKS_FLAGS = -fno-pie -no-pie
$(STACKS)/%-musl $(STACKS)/%-musl-static: STACKS_CC = musl-gcc
$(STACKS)/%-clang: STACKS_CC = $(CLANG)
$(STACKS)/libplugin.so: STACKS_FLAGS = -shared -fPIC
$(STACKS)/libplugin-wide.so: STACKS_FLAGS = -shared -fPIC -DFRAME_BYTES=1024
$(STACKS)/awkward: STACKS_FLAGS = -Wl,-z,lazy
$(STACKS)/stepped: private STACKS_FLAGS = -L$(STACKS) -lplugin -Wl,-z,lazy,-rpath,'$$ORIGIN'
