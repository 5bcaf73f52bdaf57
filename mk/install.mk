# make install, make uninstall and make deb.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
UNITDIR ?= $(PREFIX)/lib/systemd/system

INSTALLED_PROGRAM = "$(DESTDIR)$(BINDIR)/corewalk"
INSTALLED_UNIT = "$(DESTDIR)$(UNITDIR)/corewalk.service"
# Each is SOURCE:PLACE, with the place relative to the prefix.
INSTALLED_DATA := \
	packaging/corewalk.sysusers:lib/sysusers.d/corewalk.conf \
	packaging/corewalk.tmpfiles:lib/tmpfiles.d/corewalk.conf \
	packaging/corewalk.1:share/man/man1/corewalk.1 \
	packaging/corewalk.bash:share/bash-completion/completions/corewalk \
	packaging/corewalk.zsh:share/zsh/site-functions/_corewalk

.PHONY: install uninstall deb

install: $(BUILD)/corewalk
	install -D -m 755 $< $(INSTALLED_PROGRAM)
	install -D -m 644 packaging/corewalk.service.in $(INSTALLED_UNIT)
	sed -i 's|@BINDIR@|$(BINDIR)|; s|@PREFIX@|$(PREFIX)|' $(INSTALLED_UNIT)
	set -e; for file in $(INSTALLED_DATA); do \
		install -D -m 644 "$${file%:*}" "$(DESTDIR)$(PREFIX)/$${file#*:}"; \
	done

uninstall:
	rm -f $(INSTALLED_PROGRAM) $(INSTALLED_UNIT)
	for file in $(INSTALLED_DATA); do rm -f "$(DESTDIR)$(PREFIX)/$${file#*:}"; done

# Debian's tools want debian/ at the top and write beside the tree, so they get a copy. It keeps
# the sources' times and its own objects, so only what has changed is compiled again.
DEB_TREE := $(BUILD)/deb/corewalk

deb:
	mkdir -p $(DEB_TREE)
	find $(DEB_TREE) -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
	rm -f $(BUILD)/corewalk_*.deb
	cp -a Makefile $(wildcard *.md) docs mk packaging packaging/debian src $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u BUILD -u ELFUTILS -u SANITIZE \
		dpkg-buildpackage --build=binary --no-sign --no-pre-clean
	mv $(BUILD)/deb/corewalk_*.deb $(BUILD)
