// Patches the DWARF of a program, and reports on its core with variables.
#include <stdio.h>

#include "fuzz.h"
#include "patch.h"
#include "report/analyze.h"

struct crashed_program {
	int core;
	struct bytes program;
	char path[32];
	struct search_paths paths;
	struct image_store *store; // keeps the libraries, and sees that the program is a new file
};

static void report_variables(void *context)
{
	struct crashed_program *crashed = context;
	const struct analysis_options options = { DEFAULT_MAX_FRAMES, .variables = true };
	AUTO_CLOSE int program = file_with(crashed->program);
	struct error error;

	snprintf(crashed->path, sizeof(crashed->path), "/proc/self/fd/%d", program);

	struct report *report =
		analyze_core(crashed->core, "core", &options, crashed->store, &no_host, &error);

	CHECK(report);
	report_close(report);
	image_store_settle(crashed->store);
}

static void add_program(const char *folder)
{
	static const char *const sections[] = { ".debug_info", ".debug_abbrev", ".debug_loc",
						".debug_loclists", ".debug_rnglists" };
	struct crashed_program *crashed = NEW(struct crashed_program);

	crashed->core = original_open(folder, "core", NULL);
	crashed->program = contents_of(original_open(folder, "program", NULL));
	close(original_open(folder, "root", &crashed->paths.sysroot));
	crashed->paths.executable = crashed->path;
	crashed->store = image_store_open(&crashed->paths, NULL, &no_host);

	struct elf_file *file = elf_file_from_memory(crashed->program);
	struct original *original =
		original_new((struct byte_format){ 4, file->format.big_endian }, crashed);
	struct elf_section section;

	// The address of a word is its offset in the section, as in a reference to a DIE.
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (elf_file_section(file, sections[i], &section))
			original_add_words(original,
					   bytes_slice(crashed->program, section.header.sh_offset,
						       section.bytes.size),
					   0);
	}
	elf_file_close(file);
}

static void run(struct bytes input)
{
	patches_run(input, report_variables);
}

const struct target target_variables = { "variables", run, add_program };
