# Programs through which the tests reach a layer directly. They find them beside corewalk.
DRIVERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/drivers/*.c))

.PHONY: drivers
drivers: $(DRIVERS)
test: drivers

$(DRIVERS): %: %.o $(LIBRARY)
	$(LINK) -o $@ $^ $(LIBS)

-include $(DRIVERS:=.d)
