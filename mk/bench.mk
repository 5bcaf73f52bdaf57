# make bench prints the benchmark's tables; make bench-docs also writes them into the manual.

BENCH_DIR ?= $(BUILD)/bench
PEERS ?= /usr
BENCH = $(PYTHON) -B -m tools.bench --corewalk $< --folder "$(BENCH_DIR)" --peers "$(PEERS)"

.PHONY: bench bench-docs

bench: $(BUILD)/corewalk
	$(BENCH) $(BENCH_FLAGS)

bench-docs: $(BUILD)/corewalk
	$(BENCH) --update docs/performance.md $(BENCH_FLAGS)
