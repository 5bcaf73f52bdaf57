// Names many addresses of one file, as no core could ask for, so that tests can compare the answers
// with another tool's. Usage: locate FILE [CACHE [SEARCH]] < hex addresses
// Each line of output is an address, then a function, a file and a line for each level, with tabs
// between them. Any note goes to standard error.

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/vec.h"
#include "image/location.h"
#include "image/store.h"

static bool always_fits(UNUSED void *context, UNUSED const struct elf_file *candidate)
{
	return true;
}

static void print_field(const char *text)
{
	putchar('\t');
	for (; text && *text; text++)
		putchar((unsigned char)*text < ' ' ? '?' : *text);
}

static void print_locations(struct image *image)
{
	CLEANUP(vec_cleanup) VEC(struct location_query) queries = { 0 };

	for (char line[32]; fgets(line, sizeof(line), stdin);)
		vec_push(&queries,
			 (struct location_query){ image, strtoull(line, NULL, 16), NULL });
	image_locate_all(queries.items, queries.count);
	vec_for_each(query, &queries) {
		printf("%" PRIx64, query->vaddr);
		for (size_t i = 0; i < query->location->depth; i++) {
			const struct source_level *level = &query->location->levels[i];

			print_field(level->function);
			print_field(level->file);
			printf("\t%u", level->line);
		}
		putchar('\n');
	}
	if (image_debug_note(image))
		fprintf(stderr, "%s\n", image_debug_note(image));
}

int main(int argc, const char **argv)
{
	struct elf_file *file = argc > 1 ? elf_file_open(open(argv[1], O_RDONLY), argv[1]) : NULL;

	if (!file)
		return 2;

	CLEANUP(arena_deinit) struct arena arena = { 0 };
	const struct arch arch = { .name = "any",
				   .machine = file->machine,
				   .format = file->format };
	const struct host host = { 0 };
	const struct search_paths paths = { .folders = argv + 3, .folder_count = argc > 3 };
	const struct image_request request = {
		.arch = &arch,
		.path = argv[1],
		.build_id = file->build_id,
		.fits = always_fits,
	};
	struct image_store *store = image_store_open(&paths, argc > 2 ? argv[2] : NULL, &host);
	const char *note;
	struct image *image = image_store_find(store, &request, &arena, &note);

	if (image)
		print_locations(image);
	image_store_close(store);
	elf_file_close(file);
	return image ? 0 : 1;
}
