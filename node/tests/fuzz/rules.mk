# `make fuzz FUZZ=rdb FUZZ_SECONDS=60` runs one target. A finding is left in build/fuzz.

FUZZ ?= requests frames psync files rdb config
FUZZ_SECONDS ?= 600

.PHONY: fuzz fuzz-runs

fuzz:
	@.ci/install-packages build test fuzz
	@$(MAKE) programs
	@PYTHONPATH=cluster-tests /usr/bin/python3 -m compat.fuzz_seeds $(BUILD)/lapse-server \
		build/fuzz/corpus
	@$(MAKE) VARIANT=fuzz CC=clang fuzz-runs

fuzz-runs: $(addprefix run-fuzz-,$(FUZZ))

run-fuzz-%: $(BUILD)/fuzz-%
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 -verbosity=0 -print_final_stats=1 \
		-artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$*

$(BUILD)/fuzz-%: $(BUILD)/libsupport.a $(BUILD)/libnode.a
	$(LINK) -fsanitize=fuzzer -Wl,-u,fuzz_$*,--defsym,LLVMFuzzerTestOneInput=fuzz_$* -o $@ $^ \
		$(UNIT_LIBRARIES) $(NODE_LIBRARIES)
