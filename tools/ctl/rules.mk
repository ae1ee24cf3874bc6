CTL_SOURCES := $(call sources_in,tools/ctl tools/common) proto/charconv.cc \
	$(patsubst %,proto/%.c,buffer json memory number shard_record slots rdb/input rdb/compress)
CTL_MODULES := hiredis jansson libcurl libisal libssl libcrypto
CTL_LIBRARIES := $(call libraries_of,$(CTL_MODULES)) -lstdc++ -lm -lpthread
REQUIRED_MODULES += $(CTL_MODULES)

programs: $(BUILD)/lapse-ctl

$(BUILD)/lapse-ctl: $(call objects_of,$(CTL_SOURCES))
	@echo "  LINK $@"
	@$(LINK) -o $@ $^ $(CTL_LIBRARIES)
