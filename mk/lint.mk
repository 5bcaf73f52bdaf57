# make lint: formatters, linters and type checks. Run it with -j.

RUFF ?= ruff
C_FILES = $(shell find $(wildcard src tests tools) -name node_modules -prune -o \( -name '*.[ch]' -o -name '*.cc' \) -print)
SHELL_FILES = $(shell grep -rlE '^\#!.*\b(ba)?sh$$' --exclude-dir=node_modules .ci tools tests packaging) \
	packaging/corewalk.bash
TIDY_STAMPS = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter-out %.h,$(C_FILES)))

# The programs that crash are compiled by the tests, mostly with gcc, and choose their own features.
TIDY_FLAGS = $(BASE_FLAGS)
$(foreach folder,cores cross guest,$(BUILD)/tidy/tests/$(folder)/%): TIDY_FLAGS = \
	-Itests/cores -I/usr/include/python3.11 -Wno-unknown-attributes

.PHONY: lint  lint-format lint-tidy lint-types lint-python lint-shell lint-layers
lint: lint-format lint-python lint-shell lint-layers lint-types lint-tidy

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDY_STAMPS)

$(BUILD)/tidy/%.c.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@

$(BUILD)/tidy/%.cc.ok: %.cc .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- -std=gnu++17 >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@

lint-types:
	gcc $(BASE_FLAGS) $(WARNINGS) -Werror -fsyntax-only $(SOURCES)
	clang $(BASE_FLAGS) $(WARNINGS) -Werror -fsyntax-only $(SOURCES)
	mypy --cache-dir $(BUILD)/mypy tools

lint-python:
	$(RUFF) check --no-cache .
	$(RUFF) format --no-cache --check .

lint-shell:
	shellcheck $(SHELL_FILES)

lint-layers:
	$(PYTHON) tools/check_layers.py
