# gcc builds the release server twice: the first counts its branches under `train`, and the second
# is laid out by those counts. PROFILE=no builds it once.

PROFILE ?= $(if $(IS_CLANG),no,yes)
PROFILED_OBJECTS := $(call objects_of,$(NODE_SOURCES))
COUNTING := build/counting

ifeq ($(VARIANT) $(PROFILE),release yes)
$(PROFILED_OBJECTS): $(COUNTING)/trained
# What the training leaves out is optimised as usual.
$(PROFILED_OBJECTS): private COMPILE += -fprofile-partial-training -fprofile-correction \
	-Wno-missing-profile -fprofile-use=$(patsubst $(BUILD)/%.o,$(COUNTING)/%.gcda,$@)

.PHONY: counting-programs
counting-programs: | requirements
	@$(MAKE) VARIANT=counting $(COUNTING)/lapse-server $(COUNTING)/lapse-load
$(COUNTING)/lapse-server: counting-programs ;

$(COUNTING)/trained: $(COUNTING)/lapse-server cluster-tests/profile/train
	@echo "  TRAIN $<"
	@find $(COUNTING) -name '*.gcda' -delete
	@cluster-tests/profile/train $< $(COUNTING)/lapse-load
	@touch $@
endif
