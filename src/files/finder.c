#include "files/finder.h"

#include <errno.h>
#include <isa-l/crc.h>

#include "base/clock.h"
#include "files/search.h"
#include "files/tree.h"

// How long debuginfod is not asked again for a file that it did not supply.
#define DOWNLOAD_RETRY_SECONDS 60

struct finder *finder_open(const struct search_paths *paths, const struct host *host)
{
	struct finder *finder = NEW(struct finder);

	finder->paths = paths;
	finder->host = host;
	pthread_mutex_init(&finder->lock, NULL);
	if (paths->sysroot) {
		root_init(&finder->sysroot, paths->sysroot);
		finder->root = &finder->sysroot;
	}
	return finder;
}

void finder_close(struct finder *finder)
{
	if (!finder)
		return;
	if (finder->root)
		root_deinit(&finder->sysroot);
	tree_close(finder->tree);
	map_deinit(&finder->failed_downloads);
	pthread_mutex_destroy(&finder->lock);
	free(finder);
}

void finder_refresh(struct finder *finder)
{
	if (finder->tree && tree_is_stale(finder->tree)) {
		tree_close(finder->tree);
		finder->tree = NULL;
	}
	if (clock_seconds() - finder->failed_since > DOWNLOAD_RETRY_SECONDS)
		map_deinit(&finder->failed_downloads);
}

int finder_open_path(struct finder *finder, const char *path)
{
	return place_open((struct place){ finder->root, path });
}

const char *path_without_deleted(const char *path, struct arena *arena)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(path), mark_length = strlen(mark);

	if (length > mark_length && strcmp(path + length - mark_length, mark) == 0)
		return arena_strndup(arena, path, length - mark_length);
	return path;
}

// The same path on a system that has, or has not, merged /lib and /bin into /usr.
static const char *usr_twin(const char *path, struct arena *arena)
{
	if (has_prefix(path, "/usr/"))
		return path + strlen("/usr");
	return arena_printf(arena, "/usr%s", path);
}

// With its final slash.
static const char *folder_of(const char *path, struct arena *arena)
{
	return arena_strndup(arena, path, (size_t)(basename(path) - path));
}

// What the user and the core say that the binary is.
static void search_named_paths(struct search *search, const struct image_request *request)
{
	const struct finder *finder = search->finder;

	if (request->is_executable && finder->paths->executable)
		search_path(search, NULL, "%s", finder->paths->executable);
	if (!request->path)
		return;

	const char *path = path_without_deleted(request->path, &search->arena);

	search_path(search, finder->root, "%s", path);
	if (path != request->path)
		search_path(search, finder->root, "%s", request->path);
	if (finder->root && path[0] == '/')
		search_path(search, finder->root, "%s", usr_twin(path, &search->arena));
}

static bool is_for_machine(struct search *search, const struct elf_file *file,
			   const struct arch *arch)
{
	if (elf_file_is_for(file, arch))
		return true;
	search_remark(search, "%s is not for %s and was not used", file->path, arch->name);
	return false;
}

static bool has_all_segments(const struct elf_file *file)
{
	bool has_any = false;
	GElf_Phdr segment;

	for (size_t i = 0; elf_file_segment_at(file, i, &segment); i++) {
		struct bytes bytes = bytes_slice(file->bytes, segment.p_offset, segment.p_filesz);

		if (segment.p_type == PT_LOAD && bytes.size != segment.p_filesz)
			return false;
		has_any |= segment.p_type == PT_LOAD;
	}
	return has_any;
}

// Orders the copies of one build. Below MERIT_ENOUGH.
static unsigned merit_of_contents(const struct elf_file *file)
{
	struct elf_section section;
	bool has_tables = elf_file_section(file, ".eh_frame", &section) &&
			  cursor_u32(&(struct cursor){ .bytes = section.bytes }) != 0;

	return 4U * has_tables + 2U * elf_file_has_dwarf(file) +
	       elf_file_section_of_type(file, SHT_SYMTAB, &section);
}

static unsigned judge_binary(struct search *search, const struct elf_file *file)
{
	const struct image_request *request = search->context;

	if (!is_for_machine(search, file, request->arch) || elf_file_is_debug_only(file))
		return 0;
	if (!request->build_id.size && request->fits && !request->fits(request->context, file)) {
		search_remark(search, "%s does not agree with the core and was not used",
			      file->path);
		return 0;
	}
	if (has_all_segments(file))
		return MERIT_ENOUGH + merit_of_contents(file);
	search_remark(search, "%s is cut short", file->path);
	return 1;
}

static struct elf_file *end_with_note(struct search *search, const char *outcome, char **ret_note)
{
	const char *note = search->remarks ?: outcome;

	if (search->remarks && outcome)
		note = arena_printf(&search->arena, "%s; %s", search->remarks, outcome);
	*ret_note = note ? must_allocate(strdup(note)) : NULL;
	return search_end(search);
}

static const char *server_advice(const struct search *search)
{
	return search->download_result == -ENOSYS ? ", or set DEBUGINFOD_URLS" : "";
}

static const char *describe_missing_binary(struct search *search,
					   const struct image_request *request, const char *path)
{
	struct arena *arena = &search->arena;
	const char *place = path ? place_name((struct place){ search->finder->root, path }, arena)
				 : SYSTEM_DEBUG_FOLDER;

	return arena_printf(
		arena, "binary not found (looked at %s): pass %s--sysroot DIR or --search DIR%s",
		search_describe(search, place), request->is_executable ? "--exe FILE, " : "",
		server_advice(search));
}

struct elf_file *finder_find_binary(struct finder *finder, const struct image_request *request,
				    struct elf_file *earlier, char **ret_note)
{
	struct search search = { finder,  request->build_id, judge_binary,
				 request, earlier,	     .best = NULL };
	const char *path =
		request->path ? path_without_deleted(request->path, &search.arena) : NULL;

	search_begin(&search);
	search_named_paths(&search, request);
	search_layouts(&search, "");
	search_layouts(&search, ".debug"); // may be a whole, unstripped copy
	if (path)
		search_tree_by_name(&search, basename(path));
	search_tree_by_id(&search, request->build_id.size ? request->build_id : request->go_id);
	search_servers(&search, DOWNLOAD_BINARY);
	return end_with_note(&search,
			     search.best ? NULL : describe_missing_binary(&search, request, path),
			     ret_note);
}

struct debug_request {
	const struct image_request *request;
	const struct elf_file *binary; // or NULL
	const char *link;	       // the name in its .gnu_debuglink, or NULL
	uint32_t crc;
};

static void read_debuglink(struct debug_request *wanted)
{
	struct elf_section section;

	if (!wanted->binary || !elf_file_section(wanted->binary, ".gnu_debuglink", &section))
		return;

	struct cursor in = cursor_over(section.bytes, wanted->binary->format);
	const char *link = cursor_string(&in);

	cursor_seek(&in, roundup(in.position, sizeof(uint32_t)));
	wanted->crc = cursor_u32(&in);
	wanted->link = in.failed || !link[0] ? NULL : link;
}

// Tools that rewrite a binary, such as prelink, move its code and keep its build-id.
static bool has_code_elsewhere(const struct elf_file *file, const struct elf_file *binary)
{
	struct elf_section text, section;
	bool has_sections = false;

	if (!binary || !elf_file_section(binary, ".text", &text))
		return false;
	for (size_t i = 1; elf_file_section_at(file, i, &section); i++) {
		if (section.header.sh_addr == text.header.sh_addr &&
		    section.header.sh_size == text.header.sh_size)
			return false;
		has_sections = true;
	}
	return has_sections;
}

static unsigned judge_debug_file(struct search *search, const struct elf_file *file)
{
	const struct debug_request *wanted = search->context;
	struct elf_section section;

	if ((wanted->binary && same_file(&file->status, &wanted->binary->status)) ||
	    !is_for_machine(search, file, wanted->request->arch))
		return 0;

	bool needs_crc = !search->build_id.size && file != search->earlier;

	if (has_code_elsewhere(file, wanted->binary) ||
	    (needs_crc && crc32_gzip_refl(0, file->bytes.data, file->bytes.size) != wanted->crc)) {
		search_remark(search, "%s belongs to another build and was not used", file->path);
		return 0;
	}
	if (elf_file_has_dwarf(file))
		return MERIT_ENOUGH + merit_of_contents(file);
	if (elf_file_section_of_type(file, SHT_SYMTAB, &section))
		return merit_of_contents(file);
	if (!elf_file_section_at(file, 1, &section))
		search_remark(search, "%s is cut short or has no sections", file->path);
	return 0;
}

// The places where gdb looks for a debug file by name.
static void search_beside(struct search *search, struct place binary, const char *name)
{
	const char *folder = folder_of(binary.path, &search->arena);

	search_path(search, binary.root, "%s%s", folder, name);
	search_path(search, binary.root, "%s.debug/%s", folder, name);
	if (folder[0] != '/')
		return;
	search_path(search, binary.root, SYSTEM_DEBUG_FOLDER "%s%s", folder, name);
	search_path(search, binary.root, SYSTEM_DEBUG_FOLDER "%s%s",
		    usr_twin(folder, &search->arena), name);
}

static void search_by_debug_name(struct search *search, const struct debug_request *wanted)
{
	const struct root *root = search->finder->root;
	const char *path = path_without_deleted(wanted->request->path ?: "", &search->arena);
	const char *name = wanted->link ?: arena_printf(&search->arena, "%s.debug", basename(path));

	if (wanted->binary && wanted->binary->path) {
		struct place real = place_of_file(wanted->binary, root, &search->arena);

		if (real.root != root || strcmp(real.path, path) != 0)
			search_beside(search, real, name);
	}
	if (path[0])
		search_beside(search, (struct place){ root, path }, name);
	search_tree_by_name(search, basename(name));
}

static const char *describe_missing_debuginfo(struct search *search)
{
	if (!search->build_id.size)
		return "no debuginfo, and no build-id to find it by: build with -g";
	return arena_printf(
		&search->arena,
		"no debuginfo (looked beside the binary, in %s): install its -dbgsym or "
		"-debuginfo package, build with -g, pass --search DIR%s",
		search_describe(search, SYSTEM_DEBUG_FOLDER), server_advice(search));
}

struct elf_file *finder_find_debug_file(struct finder *finder, const struct image_request *request,
					const struct elf_file *binary, struct elf_file *earlier,
					char **ret_note)
{
	struct debug_request wanted = { .request = request, .binary = binary };
	struct search search = { finder,  request->build_id, judge_debug_file,
				 &wanted, earlier,	     .best = NULL };

	read_debuglink(&wanted);
	search_begin(&search);
	search_layouts(&search, ".debug");
	search_layouts(&search, "");
	if (request->build_id.size && search.merit < MERIT_ENOUGH) {
		// The search for the binary has said all there is to say of these.
		struct search before = search;

		search_named_paths(&search, request);
		search.remarks = before.remarks;
		search.remark_count = before.remark_count;
	}
	if ((request->build_id.size || wanted.link) && search.merit < MERIT_ENOUGH)
		search_by_debug_name(&search, &wanted);
	search_tree_by_id(&search, request->build_id);
	search_servers(&search, DOWNLOAD_DEBUGINFO);
	return end_with_note(
		&search, search.merit >= MERIT_ENOUGH ? NULL : describe_missing_debuginfo(&search),
		ret_note);
}

static unsigned judge_supplement(UNUSED struct search *search, const struct elf_file *file)
{
	struct elf_section section;

	return elf_file_debug_section(file, ".debug_str", &section) || elf_file_has_dwarf(file)
		       ? MERIT_ENOUGH
		       : 0;
}

struct elf_file *finder_find_supplement(struct finder *finder, const struct elf_file *from,
					const char *link, struct bytes build_id)
{
	struct search search = { finder, build_id, .judge = judge_supplement };

	if (!build_id.size)
		return NULL;
	search_begin(&search);

	struct place real = place_of_file(from, finder->root, &search.arena);
	const char *folder = folder_of(real.path, &search.arena);

	if (link[0] == '/') {
		search_path(&search, real.root, "%s", link);
		search_path(&search, finder->root, "%s", link);
	} else {
		search_path(&search, real.root, "%s%s", folder, link);
	}
	search_layouts(&search, ".debug");
	search_path(&search, real.root, "%s%s", folder, basename(link));
	search_tree_by_name(&search, basename(link));
	search_tree_by_id(&search, build_id);
	search_servers(&search, DOWNLOAD_DEBUGINFO);
	return search_end(&search);
}

static unsigned judge_split(struct search *search, const struct elf_file *file)
{
	const struct split_request *request = search->context;

	return !search->best && request->fits(request->context, file) ? MERIT_ENOUGH : 0;
}

struct elf_file *finder_find_split(struct finder *finder, const struct elf_file *from,
				   const struct split_request *request)
{
	struct search search = { finder, .judge = judge_split, .context = request };
	const char *name = request->name;

	search_begin(&search);
	search_path(&search, finder->root, "%s/%s", name[0] == '/' ? "" : request->build_folder,
		    name);

	struct place real = place_of_file(from, finder->root, &search.arena);

	search_path(&search, real.root, "%s%s", folder_of(real.path, &search.arena),
		    basename(name));
	search_tree_by_name(&search, basename(name));
	return search_end(&search);
}
