LAB := tools/lab
LAB_SOURCES := $(call sources_in,$(LAB) tools/common,-not -path '*/tests/*' -not -name main.c) \
	$(patsubst %,proto/%.c,buffer glob memory number reply request sentinel slots words) \
	proto/charconv.cc
LAB_MODULES := hiredis jansson libmicrohttpd libxxhash libxml-2.0 libssl libcrypto
LAB_LIBRARIES := $(call libraries_of,$(LAB_MODULES)) -lev -lstdc++ -lm -lpthread
REQUIRED_MODULES += $(LAB_MODULES)

programs: $(BUILD)/lapse-lab

$(BUILD)/lapse-lab: $(call objects_of,$(LAB)/main.c $(LAB_SOURCES))
	@echo "  LINK $@"
	@$(LINK) -o $@ $^ $(LAB_LIBRARIES)

LAB_TESTS := $(patsubst %.c,$(BUILD)/%,$(call sources_in,$(LAB),-path '*/tests/*' -name 'test_*'))
test-programs: $(LAB_TESTS)
$(BUILD)/liblab.a: $(call objects_of,$(LAB_SOURCES))
$(LAB_TESTS): $(BUILD)/%: $(BUILD)/objects/%.o $(BUILD)/liblab.a
	@mkdir -p $(@D)
	@echo "  LINK $@"
	@$(LINK) -o $@ $^ $(UNIT_LIBRARIES) $(LAB_LIBRARIES)

LAB_SEED ?= 1
LAB_FAULTS ?= 200
.PHONY: soak-lab
soak: soak-lab
soak-lab:
	@.ci/install-packages build test
	@$(MAKE) programs
	$(BUILD)/lapse-lab check --seed $(LAB_SEED) --faults $(LAB_FAULTS) \
		$(if $(filter 0,$(shell id -u)),--namespaces,--etcd-members 3)
	$(BUILD)/lapse-lab check --seed $(LAB_SEED) --faults $$((($(LAB_FAULTS) + 1) / 2)) --shards 3

# The assembler reads the embedded files, which the compiler's dependency lists, link-time
# optimisation and ccache all know nothing of.
LAB_PAGE := $(call objects_of,$(LAB)/page/assets.c)
LAB_DEMOS := $(call objects_of,$(LAB)/scenario/demos.c)
$(LAB_PAGE): $(wildcard $(addprefix $(LAB)/page/web/*.,html css js))
$(LAB_DEMOS): $(wildcard $(LAB)/demos/*.scenario)
$(LAB_PAGE) $(LAB_DEMOS): COMPILE += -fno-lto
$(LAB_PAGE) $(LAB_DEMOS): export CCACHE_DISABLE := 1
