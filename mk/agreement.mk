# Measures how often code analysis agrees with the unwind tables of system binaries.

.PHONY: agreement
agreement: $(BUILD)/compare_rules
	$(PYTHON) tools/agreement/measure.py $<

$(BUILD)/compare_rules: tools/agreement/compare_rules.c $(LIBRARY)
	$(LINK) $(WARNINGS) -o $@ $^ $(LIBS)
