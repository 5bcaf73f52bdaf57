#include "image/store.h"

#include "image/go.h"
#include "image/private.h"

static void read_segments(struct image *image, const struct elf_file *file)
{
	GElf_Phdr header;

	for (size_t i = 0; elf_file_segment_at(file, i, &header); i++) {
		struct image_segment segment = {
			.range = { header.p_vaddr, header.p_vaddr + header.p_memsz },
			.offset = header.p_offset,
			.file_size =
				file == image->binary ? MIN(header.p_filesz, header.p_memsz) : 0,
			.flags = header.p_flags,
		};

		if (header.p_type == PT_LOAD && segment.range.start < segment.range.end)
			vec_push(&image->segments, segment);
	}
	RANGE_SORT(image->segments.items, image->segments.count);
}

struct image *image_open(const struct image_context *context, const struct image_request *request,
			 struct elf_file *binary)
{
	struct image *image = NEW(struct image);
	struct bytes id = binary ? binary->build_id : request->build_id;

	image->context = context;
	image->arch = request->arch;
	image->path = arena_strdup(&image->arena, request->path);
	image->is_executable = request->is_executable;
	if (id.size)
		image->build_id =
			(struct bytes){ arena_copy(&image->arena, id.data, id.size, 1), id.size };
	image->binary = binary;
	if (binary)
		read_segments(image, binary);
	return image;
}

void image_close(struct image *image)
{
	if (!image)
		return;
	if (image->locations)
		image_locations_close(image);
	if (image->symbols)
		image_symbols_close(image);
	if (image->rules)
		image_rules_close(image);
	elf_file_close(image->separate);
	elf_file_close(image->binary);
	free(image->search_note);
	vec_deinit(&image->segments);
	arena_deinit(&image->arena);
	free(image);
}

const struct elf_file *image_binary(const struct image *image)
{
	return image->binary;
}

static bool needs_separate_file(const struct image *image)
{
	const struct elf_file *binary = image->binary;

	if (binary && elf_file_has_dwarf(binary))
		return false;
	return image->build_id.size || (binary && binary->path);
}

static struct elf_file *find_separate_file(struct image *image)
{
	struct image_request request = {
		.arch = image->arch,
		.path = image->path,
		.build_id = image->build_id,
		.is_executable = image->is_executable,
	};

	if (!needs_separate_file(image))
		return NULL;
	free(image->search_note);
	return finder_find_debug_file(image->context->finder, &request, image->binary,
				      image->separate, &image->search_note);
}

const struct elf_file *image_debug_file(struct image *image)
{
	if (!image->debug_was_sought) {
		image->debug_was_sought = true;
		image->separate = find_separate_file(image);
		if (image->separate && !image->binary)
			read_segments(image, image->separate);

		const struct elf_file *file = image->separate ?: image->binary;

		image->dwarf_file = file && elf_file_has_dwarf(file) ? file : NULL;
	}
	return image->dwarf_file;
}

bool image_debug_file_is_current(struct image *image)
{
	struct elf_file *file = image->debug_was_sought ? find_separate_file(image) : NULL;

	if (file == image->separate)
		return true;
	elf_file_close(file);
	return false;
}

const char *image_debug_note(struct image *image)
{
	return image->debug_note ?: image_is_all_go(image) ? NULL : image->search_note;
}

const struct image_segment *image_segments(const struct image *image, size_t *ret_count)
{
	*ret_count = image->segments.count;
	return image->segments.items;
}

struct bytes image_view(const struct image *image, uint64_t vaddr)
{
	const struct image_segment *segment =
		RANGE_FIND(image->segments.items, image->segments.count, vaddr);

	if (!segment || !image->binary)
		return (struct bytes){ 0 };
	return bytes_slice(bytes_slice(image->binary->bytes, segment->offset, segment->file_size),
			   vaddr - segment->range.start, UINT64_MAX);
}
