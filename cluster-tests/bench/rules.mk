# `make bench BENCH="strings --rounds 5"` passes its arguments to the driver, and `make cliffs`
# those in CLIFFS.

BENCH_PROGRAMS := $(BUILD)/lapse-load $(BUILD)/lapse-replay

.PHONY: bench bench-programs cliffs

test-programs bench-programs: $(BENCH_PROGRAMS)

bench:
	@.ci/install-packages build test
	@$(MAKE) $(BUILD)/lapse-server $(BUILD)/lapse-lab bench-programs
	@PYTHONPATH=cluster-tests /usr/bin/python3 -m bench.driver --build $(BUILD) $(BENCH)

cliffs:
	@.ci/install-packages build test
	@$(MAKE) $(BUILD)/lapse-server
	@PYTHONPATH=cluster-tests /usr/bin/python3 -m bench.cliffs --build $(BUILD) $(CLIFFS)

$(BUILD)/lapse-load: $(call objects_of,$(call sources_in,cluster-tests/bench/load) \
		proto/buffer.c proto/memory.c proto/slots.c)
	$(LINK) -o $@ $^ $(call libraries_of,libssl libcrypto) -lm

$(BUILD)/lapse-replay: $(call objects_of,cluster-tests/bench/replay.c proto/memory.c)
	$(LINK) -o $@ $^ $(call libraries_of,hiredis)
