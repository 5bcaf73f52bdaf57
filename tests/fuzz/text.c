// Targets for the text files that users pass.
#include "fuzz.h"
#include "output/output.h"
#include "process/jit/perf_map.h"
#include "stored/stored.h"

static void run_perf_map(struct bytes input)
{
	CLEANUP(warnings_deinit) struct warnings warnings = { 0 };
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	struct jit_index index = { 0 };

	perf_map_parse(input, &index, &warnings);
	for (size_t i = 0; i < index.entries.count; i++) {
		uint64_t addr = index.entries.items[i].range.end - 1;
		const struct jit_entry *found = jit_index_find(&index, addr);

		CHECK(found && range_holds(found->range, addr));
		touch_text(perf_map_name(input, found->value, &arena));
	}
	vec_deinit(&index.entries);
}

const struct target target_perf_map = { "perf_map", run_perf_map };

static bool render_visited(UNUSED void *context, const struct report *report,
			   UNUSED struct error *error)
{
	render(report);
	return true;
}

static void render_groups(const struct groups *groups)
{
	FILE *nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){ 0 });
	struct error error;

	for (enum format format = FORMAT_TEXT; format <= FORMAT_HTML; format++) {
		if (format_writes_groups(format))
			output_groups(&(struct output){ nowhere, format }, groups, &error);
	}
	fclose(nowhere);
}

// Reports, triage results and baselines. Whatever is accepted must also render.
static void run_stored(struct bytes input)
{
	AUTO_CLOSE int fd = file_with(input);
	CLEANUP(groups_deinit) struct groups groups = { 0 };
	CLEANUP(baseline_deinit) struct baseline baseline = { 0 };
	struct error error;

	stored_is_json(input);
	stored_read(fd, &(struct stored_sink){ render_visited, .groups = &groups }, &error);
	if (!groups.all.count && !groups.failures.count)
		return;
	lseek(fd, 0, SEEK_SET);
	groups_finish(&groups, stored_read_baseline(fd, &baseline, &error) ? &baseline : NULL);
	render_groups(&groups);
}

const struct target target_stored = { "stored", run_stored };
