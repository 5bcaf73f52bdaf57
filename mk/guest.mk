# make guest-test: the package in a virtual machine, beside a real systemd-coredump. Needs root.

GUEST_SUITES ?= bookworm sid
GUEST_STAGE := $(abspath $(BUILD))/guest-stage

.PHONY: guest-test

guest-test: deb $(BUILD)/corewalk
	$(MAKE) install DESTDIR=$(GUEST_STAGE) PREFIX=/usr/local
	GUEST_SUITES="$(GUEST_SUITES)" GUEST_STAGE=$(GUEST_STAGE) \
		GUEST_PACKAGE=$(abspath $(BUILD))/corewalk_$(VERSION)_amd64.deb \
		$(PYTHON) -m pytest -v -o 'python_files=guest_*.py' tests/guest $(PYTEST_FLAGS)
