# make guest-test: the package in a virtual machine, beside a real systemd-coredump. Needs root.

GUEST_SUITES ?= bookworm sid

.PHONY: guest-test

guest-test: deb
	GUEST_SUITES="$(GUEST_SUITES)" GUEST_PACKAGE=$(abspath $(BUILD))/corewalk_$(VERSION)_amd64.deb \
		$(PYTHON) -m pytest -v -o 'python_files=guest_*.py' tests/guest $(PYTEST_FLAGS)
