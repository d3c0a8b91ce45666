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

SOURCES := $(wildcard daemon/*/*.c)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))

$(BUILD)/dwell: $(SOURCES:%.c=$(BUILD)/obj/%.o)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/san/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/san/libdwell.a: $(patsubst %.c,$(BUILD)/san/%.o,$(filter-out %/main.c,$(SOURCES)))
	$(RM) $@ && $(AR) rcs $@ $^

$(BUILD)/unit/%: $(BUILD)/san/tests/unit/%.o $(BUILD)/san/libdwell.a
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

.PHONY: test-unit
.SECONDARY:
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
