# `make` builds build/lapse-server, build/lapse-ctl and build/lapse-lab, and installs nothing.
# VARIANT=sanitize builds the same tree under ASan and UBSan in build/sanitize;
# VARIANT=threads under ThreadSanitizer in build/threads;
# VARIANT=fuzz for libFuzzer in build/fuzz;
# VARIANT=debug builds it quickly in build/debug.

VERSION := 0.2.0
VARIANT ?= release
MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

IS_CLANG := $(findstring clang,$(shell $(CC) --version 2>/dev/null))
# xxHash insists on inlining that gcc does not do at this level.
LITTLE_OPTIMISATION := -Og -DXXH_NO_INLINE_HINTS=1
# clang does not say that a sanitizer is on as gcc does.
announced = $(if $(IS_CLANG),-D__SANITIZE_$(1)__)

# Vector loads of fields that were just stored one by one stall the processor.
OPTIMISATION := -O2 -fno-tree-slp-vectorize -fno-plt -fstack-protector-strong \
	$(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-D_FORTIFY_SOURCE=2)

ifeq ($(VARIANT),release)
BUILD := build
VARIANT_FLAGS := $(OPTIMISATION) -g -flto=auto
else ifeq ($(VARIANT),counting)
BUILD := build/counting
VARIANT_FLAGS := $(OPTIMISATION) -fprofile-generate
else ifeq ($(VARIANT),debug)
BUILD := build/debug
VARIANT_FLAGS := $(LITTLE_OPTIMISATION) -g1
else ifeq ($(VARIANT),sanitize)
BUILD := build/sanitize
VARIANT_FLAGS := $(LITTLE_OPTIMISATION) -g1 -fsanitize=address,undefined $(call announced,ADDRESS) \
	-fno-sanitize-recover=all -fno-omit-frame-pointer
else ifeq ($(VARIANT),threads)
BUILD := build/threads
VARIANT_FLAGS := $(LITTLE_OPTIMISATION) -g1 -fsanitize=thread $(call announced,THREAD)
else ifeq ($(VARIANT),fuzz)
BUILD := build/fuzz
VARIANT_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link \
	$(call announced,ADDRESS) -fno-sanitize-recover=all
else
$(error VARIANT is release, debug, sanitize, threads or fuzz)
endif

# A new compiler's warnings stop only the tests, the variants that exist for them, and lint.
WERROR ?= $(if $(filter release counting,$(VARIANT)),,-Werror)
test test-all test-ci soak: export WERROR = -Werror

export PKG_CONFIG ?= pkg-config
libraries_of = $(shell $(PKG_CONFIG) --silence-errors --libs $(1) 2>/dev/null)

# msgpack-c was called msgpack before its version 6.
MSGPACK := $(if $(call libraries_of,msgpack),msgpack,msgpack-c)
NODE_MODULES := libprotobuf-c libxxhash libisal $(MSGPACK) libssl libcrypto libsystemd jansson
# The server loads these when it first needs them, so packages must name them by hand.
LOADED_MODULES := libcurl libmicrohttpd
# Lua is linked statically, so that node/scripting/vm/interning.c can replace its hash.
LUA_MODULES := lua5.1-cjson lua5.1-bitop lua5.1
LUA_LIBRARIES := -Wl,-Bstatic $(call libraries_of,$(LUA_MODULES)) -Wl,-Bdynamic \
	-Wl,--wrap=luaS_newlstr,--undefined=__wrap_luaS_newlstr
# libev and mimalloc come without a .pc file.
NODE_LIBRARIES := $(LUA_LIBRARIES) $(call libraries_of,$(NODE_MODULES)) -lev -lstdc++ -lm -lpthread
# The sanitizers bring their own allocator.
MIMALLOC := -Wl,--no-as-needed -lmimalloc -Wl,--as-needed
ALLOCATOR := $(if $(filter sanitize threads,$(VARIANT)),,$(MIMALLOC))
UNIT_LIBRARIES := $(call libraries_of,cmocka)
# Each tool's rules.mk adds its own.
REQUIRED_MODULES := $(NODE_MODULES) $(LOADED_MODULES) $(LUA_MODULES)
REQUIRED_HEADERS := ev.h mimalloc.h

INCLUDES = -I. -I$(BUILD)/generated $(MODULE_FLAGS)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DLAPSE_VERSION='"$(VERSION)"'
# clang counts unnamed fields as forgotten.
CLANG_WARNINGS := -Wno-missing-field-initializers
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(if $(IS_CLANG),$(CLANG_WARNINGS))
COMPILE = $(CC) $(LANGUAGE) $(INCLUDES) $(WARNINGS) $(WERROR) $(VARIANT_FLAGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(VARIANT_FLAGS) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed

sources_in = $(sort $(shell find $(wildcard $(1)) -name '*.c' $(2)))
objects_of = $(patsubst %,$(BUILD)/objects/%.o,$(basename $(1)))

GENERATED := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard proto/*.proto))
NODE_SOURCES := $(call sources_in,proto replication node,-not -path '*/tests/*' -not -name main.c)
NODE_OBJECTS := $(call objects_of,$(NODE_SOURCES) proto/charconv.cc $(GENERATED))
UNIT_SOURCES := $(call sources_in,proto replication node,-path '*/tests/*' -name 'test_*')
UNIT_SUPPORT := $(call sources_in,proto replication node,-path '*/tests/*' -not -name 'test_*' \
	-not -path 'node/tests/scale/*')
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(UNIT_SOURCES))

.PHONY: all programs requirements packages up test test-all test-ci test-threads test-builds \
	test-programs soak lint lint-checks format clean
.DELETE_ON_ERROR:
.SECONDARY:

all: programs

programs: $(BUILD)/lapse-server

include $(wildcard cluster-tests/*/rules.mk tools/*/rules.mk) node/packaging/rules.mk \
	node/tests/fuzz/rules.mk node/tests/scale/rules.mk

MODULE_FLAGS := $(patsubst -I%,-isystem %, \
	$(shell $(PKG_CONFIG) --silence-errors --cflags-only-I $(REQUIRED_MODULES) 2>/dev/null))

requirements:
	@.ci/check-requirements 'protoc protoc-gen-c' '$(REQUIRED_MODULES)' '$(REQUIRED_HEADERS)' \
		$(CC) $(CPPFLAGS) $(CFLAGS)

packages:
	@.ci/install-packages build

# A target that installs packages builds in a second make, which asks pkg-config afresh.
up: packages
	@$(MAKE) programs
	$(BUILD)/lapse-lab up

test-builds:
	@.ci/install-packages build test
	@$(MAKE) VARIANT=release test-programs
	@$(MAKE) VARIANT=sanitize test-programs

test: test-builds
	@.ci/run-tests --share build build/sanitize

test-all: test-builds
	@.ci/run-tests build build/sanitize

# Adds a short run under ThreadSanitizer, and a seed drawn from the commit.
test-ci: test-builds
	@$(MAKE) VARIANT=threads programs build/threads/faulty-disk.so
	@.ci/run-tests --share --commit-seed build build/sanitize --races build/threads

test-threads:
	@.ci/install-packages build test
	@$(MAKE) VARIANT=threads test-programs
	@.ci/run-tests build/threads

test-programs: programs $(TEST_PROGRAMS)

SIM_SEEDS ?= 50000
SIMULATIONS := $(filter %/test_simulation,$(TEST_PROGRAMS))
soak:
	@.ci/install-packages build test
	@$(MAKE) $(SIMULATIONS)
	$(foreach program,$(SIMULATIONS),SIM_SEEDS=$(SIM_SEEDS) $(program) &&) true

lint:
	@.ci/install-packages build test lint
	@$(MAKE) lint-checks

lint-checks: $(GENERATED)
	@.ci/lint $(LANGUAGE) $(INCLUDES) $(WARNINGS) $(CLANG_WARNINGS) -Werror

format:
	git ls-files -co --exclude-standard '*.c' '*.cc' '*.h' | xargs clang-format -i

clean:
	rm -rf build

$(BUILD)/lapse-server: $(call objects_of,node/main.c) $(NODE_OBJECTS)
	@echo "  LINK $@"
	@$(LINK) -o $@ $^ $(ALLOCATOR) $(NODE_LIBRARIES)

# For the unit tests, these are built again so that a rule can be removed: see replication/rules.h.
RULE_SOURCES := replication/leases.c $(wildcard replication/membership/*.c)
TESTED_OBJECTS := $(filter-out $(call objects_of,$(RULE_SOURCES)),$(NODE_OBJECTS)) \
	$(RULE_SOURCES:%.c=$(BUILD)/objects/%.tested.o)
$(BUILD)/objects/%.tested.o: %.c | requirements $(GENERATED)
	@mkdir -p $(@D)
	@$(COMPILE) -DRULES_CAN_BE_REMOVED -MMD -MP -c -o $@ $<

$(BUILD)/libnode.a: $(TESTED_OBJECTS)
$(BUILD)/libsupport.a: $(call objects_of,$(UNIT_SUPPORT))
$(BUILD)/%.a:
	@rm -f $@ && $(AR) qcsT $@ $^

# Link-time optimisation runs once for all unit tests, not once for each.
$(BUILD)/node.o: $(TESTED_OBJECTS)
	@$(CC) $(VARIANT_FLAGS) $(CFLAGS) -r $(if $(IS_CLANG),,-flinker-output=nolto-rel) -o $@ $^
$(call objects_of,$(UNIT_SOURCES) $(UNIT_SUPPORT)): COMPILE += -fno-lto $(LITTLE_OPTIMISATION)

$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/objects/%.o $(BUILD)/libsupport.a \
		$(BUILD)/$(if $(filter release,$(VARIANT)),node.o,libnode.a)
	@mkdir -p $(@D)
	@echo "  LINK $@"
	@$(LINK) -o $@ $^ $(UNIT_LIBRARIES) $(ALLOCATOR) $(NODE_LIBRARIES)

$(BUILD)/generated/%.pb-c.c: %.proto | requirements
	@mkdir -p $(@D)
	protoc --c_out=$(BUILD)/generated $<

$(BUILD)/objects/%.o: %.c | requirements $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(COMPILE) -MMD -MP -c -o $@ $<

# By the C compiler's own front end for C++, so that link-time optimisation can join the two.
$(BUILD)/objects/%.o: %.cc | requirements
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) -std=c++17 -fno-exceptions -I. -Wall -Wextra $(WERROR) $(VARIANT_FLAGS) $(CPPFLAGS) \
		$(CXXFLAGS) -MMD -MP -c -o $@ $<

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
