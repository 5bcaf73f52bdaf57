# make kernel-test: cores that Debian's arm64 and armhf kernels write in virtual machines.
# make aarch64-test: builds corewalk for aarch64, and runs its unit tests there under qemu.
# Both download Debian packages into CROSS_CACHE once, and install nothing.

CROSS_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/corewalk-cross
UNPACK := tests/cross/unpack.sh

AARCH64_PACKAGES = libc6-dev libcmocka-dev $(shell grep -oE '[a-z0-9-]+-dev\b' packaging/debian/control)
AARCH64_ROOT = $(CROSS_CACHE)/arm64/root
AARCH64_LIBRARIES = $(addprefix $(AARCH64_ROOT),/usr/lib/aarch64-linux-gnu /lib/aarch64-linux-gnu)

.PHONY: kernel-test aarch64-test

kernel-test: $(BUILD)/corewalk
	$(UNPACK) arm64 $(CROSS_CACHE)/arm64 kernel linux-image-cloud-arm64
	$(UNPACK) armhf $(CROSS_CACHE)/armhf kernel linux-image-armmp
	CROSS_CACHE=$(CROSS_CACHE) COREWALK=$(abspath $<) \
		$(PYTHON) -m pytest -q tests/cross/kernel_cores.py $(PYTEST_FLAGS)

aarch64-test:
	$(UNPACK) arm64 $(CROSS_CACHE)/arm64 root $(AARCH64_PACKAGES)
	$(MAKE) all unit-test BUILD=$(BUILD)/aarch64 AR=aarch64-linux-gnu-ar \
		CC='aarch64-linux-gnu-gcc --sysroot=$(AARCH64_ROOT)' \
		LDFLAGS='$(foreach folder,$(AARCH64_LIBRARIES),-L$(folder) -Wl,-rpath-link,$(folder))' \
		EMULATOR='qemu-aarch64 -L $(AARCH64_ROOT)'
