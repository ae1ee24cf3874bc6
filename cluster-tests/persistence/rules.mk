test-programs: $(BUILD)/faulty-disk.so

$(BUILD)/faulty-disk.so: cluster-tests/persistence/faulty_disk.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(WERROR) -O1 -shared -fPIC -o $@ $<
