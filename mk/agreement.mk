# Measures how often code analysis agrees with the unwind tables of system binaries.

.PHONY: agreement
agreement: $(BUILD)/compare_rules
	PYTHONPATH=tests $(PYTHON) tools/agreement/measure.py $(AGREEMENT_FLAGS) $<

$(BUILD)/compare_rules: tools/agreement/compare_rules.c $(LIBRARY)
	$(LINK) $(WARNINGS) -o $@ $^ $(LIBS)
