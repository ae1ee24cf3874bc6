# `make` builds build/lapse-server and build/lapse-lab.
# VARIANT=sanitize builds the same tree under ASan and UBSan in build/sanitize;
# VARIANT=threads under ThreadSanitizer in build/threads;
# VARIANT=fuzz for libFuzzer in build/fuzz;
# VARIANT=debug builds it quickly in build/debug.

VERSION := 0.1.0
VARIANT ?= release
MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

ifeq ($(VARIANT),release)
BUILD := build
# Vector loads of fields that were just stored one by one stall the processor.
VARIANT_FLAGS := -O2 -g -flto=auto -fno-tree-slp-vectorize -fno-plt -fstack-protector-strong \
	-D_FORTIFY_SOURCE=2
else ifeq ($(VARIANT),debug)
BUILD := build/debug
VARIANT_FLAGS := -Og -g1
else ifeq ($(VARIANT),sanitize)
BUILD := build/sanitize
VARIANT_FLAGS := -Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer
else ifeq ($(VARIANT),threads)
BUILD := build/threads
VARIANT_FLAGS := -Og -g1 -fsanitize=thread
else ifeq ($(VARIANT),fuzz)
BUILD := build/fuzz
# clang does not say that ASan is on as gcc does, and counts unnamed fields as forgotten.
VARIANT_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link \
	-fno-sanitize-recover=all -D__SANITIZE_ADDRESS__ -Wno-missing-field-initializers
else
$(error VARIANT is release, debug, sanitize, threads or fuzz)
endif

INCLUDES := -I. -I$(BUILD)/generated -I/usr/include/luajit-2.1
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DLAPSE_VERSION='"$(VERSION)"'
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
COMPILE = $(CC) $(LANGUAGE) $(INCLUDES) $(WARNINGS) $(VARIANT_FLAGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(VARIANT_FLAGS) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed

NODE_LIBRARIES := -lev -lprotobuf-c -lxxhash -lisal -llzf -lluajit-5.1 -llua5.1-cjson -lmsgpackc \
	-lssl -lcrypto -lsystemd -l:libstdc++.so.6 -lm -lpthread
# The sanitizers bring their own allocator.
MIMALLOC := -Wl,--no-as-needed -lmimalloc -Wl,--as-needed
ALLOCATOR := $(if $(filter sanitize threads,$(VARIANT)),,$(MIMALLOC))

sources_in = $(sort $(shell find $(wildcard $(1)) -name '*.c' $(2)))
objects_of = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

GENERATED := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard proto/*.proto))
NODE_SOURCES := $(call sources_in,proto replication node,-not -path '*/tests/*' -not -name main.c)
NODE_OBJECTS := $(call objects_of,$(NODE_SOURCES) $(GENERATED))
UNIT_SOURCES := $(call sources_in,proto replication node,-path '*/tests/*' -name 'test_*')
UNIT_SUPPORT := $(call sources_in,proto replication node,-path '*/tests/*' -not -name 'test_*')
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(UNIT_SOURCES))

.PHONY: all programs up test test-threads test-programs soak lint format clean
.DELETE_ON_ERROR:
.SECONDARY:

all:
	@.ci/install-packages build
	@$(MAKE) programs

programs: $(BUILD)/lapse-server

include $(wildcard cluster-tests/*/rules.mk tools/*/rules.mk) node/packaging/rules.mk node/tests/fuzz/rules.mk

up: all
	$(BUILD)/lapse-lab up

test:
	@.ci/install-packages build test
	@$(MAKE) VARIANT=release test-programs
	@$(MAKE) VARIANT=sanitize test-programs
	@.ci/run-tests build build/sanitize

# ThreadSanitizer needs the address space laid out as it expects.
test-threads:
	@.ci/install-packages build test
	@$(MAKE) VARIANT=threads test-programs
	@LAPSE_IO_THREADS=3 setarch -R .ci/run-tests build/threads

test-programs: programs $(TEST_PROGRAMS)

SIM_SEEDS ?= 50000
soak:
	@.ci/install-packages build test
	@$(MAKE) $(BUILD)/node/tests/sim/test_simulation
	SIM_SEEDS=$(SIM_SEEDS) $(BUILD)/node/tests/sim/test_simulation

lint:
	@.ci/install-packages build test lint
	@$(MAKE) $(GENERATED)
	@.ci/lint $(LANGUAGE) $(INCLUDES)

format:
	git ls-files -co --exclude-standard '*.c' '*.h' | xargs clang-format -i

clean:
	rm -rf build

$(BUILD)/lapse-server: $(call objects_of,node/main.c) $(BUILD)/libnode.a
	$(LINK) -o $@ $^ $(ALLOCATOR) $(NODE_LIBRARIES)

$(BUILD)/libnode.a: $(NODE_OBJECTS)
$(BUILD)/libsupport.a: $(call objects_of,$(UNIT_SUPPORT))
$(BUILD)/%.a:
	@rm -f $@ && gcc-ar qcsT $@ $^

# Link-time optimisation runs once for all unit tests, not once for each.
$(BUILD)/node.o: $(NODE_OBJECTS)
	@$(CC) $(VARIANT_FLAGS) $(CFLAGS) -r -flinker-output=nolto-rel -o $@ $^
$(call objects_of,$(UNIT_SOURCES) $(UNIT_SUPPORT)): COMPILE += -fno-lto -Og

$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/objects/%.o $(BUILD)/libsupport.a \
		$(BUILD)/$(if $(filter release,$(VARIANT)),node.o,libnode.a)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka $(ALLOCATOR) $(NODE_LIBRARIES)

$(BUILD)/generated/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=$(BUILD)/generated $<

$(BUILD)/objects/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(COMPILE) -MMD -MP -c -o $@ $<

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
