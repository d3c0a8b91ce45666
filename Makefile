BUILD ?= build
CLANG ?= clang
BPFTOOL ?= /usr/sbin/bpftool
CFLAGS ?= -O2 -g

LIBRARIES := libbpf libelf libdw libmicrohttpd libprotobuf-c libseccomp libcap libxxhash zlib
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes
ALL_CPPFLAGS := -D_GNU_SOURCE -Idaemon -Iinclude -isystem $(BUILD)/gen $(CPPFLAGS)
ALL_CFLAGS := -std=gnu11 -pthread $(WARNINGS) $(CFLAGS)
LDLIBS := -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -liberty -lm
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all

MULTIARCH := $(shell $(CC) -print-multiarch)
BPF_ARCH := $(if $(filter aarch64%,$(MULTIARCH)),arm64,x86)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror -D__TARGET_ARCH_$(BPF_ARCH) \
	-Iinclude -idirafter /usr/include/$(MULTIARCH)

SOURCES := $(wildcard daemon/*/*.c)
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
PROTOS := $(patsubst proto/%.proto,gen/%.pb-c,$(wildcard proto/*.proto))
GENERATED := $(PROTOS:%=$(BUILD)/%.h) $(if $(BPF_SOURCES),$(BUILD)/gen/dwell.skel.h)
OBJECTS := $(SOURCES:.c=.o) $(PROTOS:=.o)
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/san/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))

$(BUILD)/dwell: $(OBJECTS:%=$(BUILD)/obj/%)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/san/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/san/libdwell.a: $(patsubst %,$(BUILD)/san/%,$(filter-out %/main.o,$(OBJECTS)))
	$(RM) $@ && $(AR) rcs $@ $^

$(BUILD)/unit/%: $(BUILD)/san/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/san/libdwell.a
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: proto/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=proto --c_out=$(BUILD)/gen $<

$(BUILD)/obj/gen/%.o: $(BUILD)/gen/%.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/san/gen/%.o: $(BUILD)/gen/%.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(SANITIZE) -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MD -MP -c -o $@ $<

$(BUILD)/gen/dwell.bpf.o: $(BPF_SOURCES:%.c=$(BUILD)/%.o)
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $@ $^

$(BUILD)/gen/dwell.skel.h: $(BUILD)/gen/dwell.bpf.o
	$(BPFTOOL) gen skeleton $< name dwell_bpf > $@

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

.PHONY: test-unit
.SECONDARY:
.DELETE_ON_ERROR:
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
