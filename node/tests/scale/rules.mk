# The simulation of a large cluster. Its nodes run the server's client of etcd on another transport
# and other timers, so that client is compiled again, and comes before the node's own copy.

SCALE_CLIENT := $(filter-out %/transfer.c,$(wildcard node/server/coordinator/*.c))
SCALE_OBJECTS := $(patsubst %.c,$(BUILD)/objects/%.scale.o, \
	$(wildcard node/tests/scale/*.c) $(SCALE_CLIENT))

test-programs bench-programs: $(BUILD)/lapse-scale
bench-programs: $(BUILD)/lapse-ctl

$(BUILD)/objects/%.scale.o: %.c | requirements $(GENERATED)
	@mkdir -p $(@D)
	@$(COMPILE) -fno-lto -MMD -MP -c -o $@ $<

$(BUILD)/lapse-scale: $(SCALE_OBJECTS) $(BUILD)/libsupport.a \
		$(BUILD)/$(if $(filter release,$(VARIANT)),node.o,libnode.a)
	@echo "  LINK $@"
	@$(LINK) -Wl,--allow-multiple-definition,--wrap=json_loadb -o $@ $^ $(ALLOCATOR) $(NODE_LIBRARIES)
