# `make bench BENCH="strings --rounds 5"` passes its arguments to the driver, and `make cliffs`
# those in CLIFFS.

BENCH_PROGRAMS := $(BUILD)/lapse-load $(BUILD)/lapse-replay

.PHONY: bench bench-programs cliffs

test-programs bench-programs: $(BENCH_PROGRAMS)
test-programs: $(BUILD)/turn-meter.so

bench:
	@.ci/install-packages build test
	@$(MAKE) $(BUILD)/lapse-server $(BUILD)/lapse-lab bench-programs
	@PYTHONPATH=cluster-tests /usr/bin/python3 -m bench.driver --build $(BUILD) $(BENCH)

cliffs:
	@.ci/install-packages build test
	@$(MAKE) $(BUILD)/lapse-server $(BUILD)/turn-meter.so
	@PYTHONPATH=cluster-tests /usr/bin/python3 -m bench.cliffs --build $(BUILD) $(CLIFFS)

$(BUILD)/lapse-load: $(call objects_of,$(call sources_in,cluster-tests/bench/load) \
		proto/buffer.c proto/memory.c proto/slots.c)
	$(LINK) -o $@ $^ $(call libraries_of,libssl libcrypto) -lm

$(BUILD)/lapse-replay: $(call objects_of,cluster-tests/bench/replay.c proto/memory.c)
	$(LINK) -o $@ $^ $(call libraries_of,hiredis)

$(BUILD)/turn-meter.so: cluster-tests/bench/cliffs/turn_meter.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(WERROR) -O1 -shared -fPIC -o $@ $<
