#include "image/location.h"

#include <ctype.h>
#include <dwarf.h>

#include "debuginfo/debuginfo.h"
#include "debuginfo/demangle.h"
#include "image/go.h"
#include "image/private.h"

// Go's compiler inlines far less deeply than this.
#define MAX_GO_LEVELS 128

struct image_locations {
	struct map by_vaddr;
	struct debuginfo *debuginfo; // NULL if there is none, or it is of no use
	const char *path;	     // of the file that holds it
	bool was_sought;
};

// An address that is waiting for its DWARF.
struct lookup {
	struct image *image;
	uint64_t vaddr;
	void **slot;
	uint64_t distance;
	const struct location *plain; // from the symbols alone
	struct range symbol;
	bool symbol_is_mangled;
};

static struct image_locations *locations_of(struct image *image)
{
	if (!image->locations)
		image->locations = NEW(struct image_locations);
	return image->locations;
}

static void drop_debuginfo(struct image *image)
{
	debuginfo_close(image->locations->debuginfo);
	image->locations->debuginfo = NULL;
}

void image_locations_settle(struct image *image)
{
	if (image->locations->debuginfo)
		debuginfo_settle(image->locations->debuginfo);
}

void image_locations_close(struct image *image)
{
	drop_debuginfo(image);
	map_deinit(&image->locations->by_vaddr);
	free(image->locations);
}

static bool enter(struct image *image)
{
	if (host_enter_debuginfo(image->context->host, image->locations->path))
		return true;
	image->debug_note =
		"its debuginfo is not used: reading it crashed, hung or ran out of memory";
	return false;
}

void image_debuginfo_leave(struct image *image)
{
	struct image_locations *locations = image->locations;
	const char *note = debuginfo_note(locations->debuginfo);

	if (note && (!image->debug_note || strcmp(note, image->debug_note) != 0))
		image->debug_note = arena_strdup(&image->arena, note);
	host_leave_debuginfo(image->context->host, locations->path);
}

// Sets the inflating going.
static void start_debuginfo(struct image *image)
{
	struct image_locations *locations = locations_of(image);
	const struct image_context *context = image->context;
	const struct elf_file *file = locations->was_sought ? NULL : image_debug_file(image);

	locations->was_sought = true;
	if (!file)
		return;
	locations->path = file->path ? file->path : "(memory)";
	if (!enter(image))
		return;
	locations->debuginfo = debuginfo_open(file, context->finder, context->cache, context->host);
	image_debuginfo_leave(image);
}

void image_locate_later(struct image *image, uint64_t vaddr)
{
	struct symbol function;

	if (!locations_of(image)->was_sought && !image_go_function_at(image, vaddr, &function))
		start_debuginfo(image);
}

// Unlike image_debuginfo_enter(), before the sections have proved intact.
static struct debuginfo *enter_early(struct image *image)
{
	return image->locations->debuginfo && enter(image) ? image->locations->debuginfo : NULL;
}

struct debuginfo *image_debuginfo_enter(struct image *image)
{
	start_debuginfo(image);

	struct debuginfo *info = enter_early(image);

	if (info && !debuginfo_is_intact(info)) {
		image_debuginfo_leave(image);
		drop_debuginfo(image);
		return NULL;
	}
	return info;
}

static struct location *new_location(struct image *image, const char *symbol, size_t depth)
{
	struct location *location = arena_alloc(
		&image->arena, 1, sizeof(*location) + depth * sizeof(location->levels[0]));

	location->symbol = symbol;
	location->depth = depth;
	return location;
}

static struct location *locate_in_go(struct image *image, uint64_t vaddr)
{
	struct source_level levels[MAX_GO_LEVELS];
	size_t depth = image_go_locate(image, vaddr, levels, ARRAY_SIZE(levels));

	if (depth == 0)
		return NULL;

	struct location *location = new_location(image, levels[depth - 1].function, depth);

	memcpy(location->levels, levels, depth * sizeof(levels[0]));
	return location;
}

static void locate_in_symbols(struct lookup *lookup)
{
	struct arena *arena = &lookup->image->arena;
	struct location *location = new_location(lookup->image, NULL, 1);
	struct symbol symbol;

	lookup->plain = location;
	if (!image_symbol_at(lookup->image, lookup->vaddr, &symbol))
		return;

	struct symbol_name name = demangle_symbol(arena, symbol.name);

	location->levels[0].function = name.function;
	location->symbol = *name.clone ? arena_printf(arena, "%s%s", name.function, name.clone)
				       : name.function;
	lookup->symbol = symbol.range;
	lookup->symbol_is_mangled = !has_prefix(symbol.name, name.function);
}

// Whether `whole` has the first `length` bytes of `part` in it, with no letter or digit next to
// them.
static bool has_word(const char *whole, const char *part, size_t length)
{
	const char *end = whole + strlen(whole);

	for (const char *at = whole; length && (at = memmem(at, (size_t)(end - at), part, length));
	     at++) {
		if ((at == whole || !isalnum((unsigned char)at[-1])) &&
		    !isalnum((unsigned char)at[length]))
			return true;
	}
	return false;
}

// A symbol is what a report without debuginfo shows, so it wins where it is as good. But where a
// linker has folded identical functions, it may belong to another of them than the lines do.
static bool prefers_symbol(const struct lookup *lookup, struct debuginfo *info, Dwarf_Die *die)
{
	const char *symbol = lookup->plain->levels[0].function;
	const char *plain = debuginfo_plain_name(info, die);

	if (!symbol || !plain)
		return symbol && !debuginfo_symbol_name(info, die);
	// Only a linkage name says as much as a mangled symbol.
	if (lookup->symbol_is_mangled)
		return debuginfo_symbol_name(info, die) == plain &&
		       has_word(symbol, plain, strcspn(plain, "<"));
	if (strcmp(symbol, plain) == 0)
		return true;

	// The alias that users know: free, which DWARF calls __libc_free.
	symbol += strspn(symbol, "_");
	return strcmp(debuginfo_qualified_name(info, die), plain) == 0 &&
	       has_word(plain, symbol, strlen(symbol));
}

static struct source_level level_at(struct source_position position, const char *function)
{
	return (struct source_level){ function, position.file, position.line, position.column };
}

static const struct location *locate_in_dwarf(const struct lookup *lookup, struct debuginfo *info)
{
	struct scope_chain chain = debuginfo_scopes(info, lookup->vaddr);
	uint64_t row_start = 0;
	struct source_position position = debuginfo_line(info, lookup->vaddr, &row_start);
	bool is_folded = position.is_folded;
	size_t depth = 1;

	// Code without a DIE has a line only if the row is its own, and not left over from the
	// function before it.
	if (chain.count == 0 && !range_holds(lookup->symbol, row_start))
		return lookup->plain;
	for (size_t i = 1; i < chain.count; i++)
		depth += dwarf_tag(&chain.dies[i]) == DW_TAG_inlined_subroutine;

	struct location *location = new_location(lookup->image, lookup->plain->symbol, depth);
	struct source_level *level = location->levels;

	for (size_t i = chain.count; i-- > 1;) {
		Dwarf_Die *die = &chain.dies[i];

		if (dwarf_tag(die) != DW_TAG_inlined_subroutine)
			continue;
		*level++ = level_at(position, debuginfo_qualified_name(info, die));
		position = debuginfo_call_position(info, lookup->vaddr, die);
	}

	bool takes_symbol =
		chain.count == 0 || (!is_folded && prefers_symbol(lookup, info, chain.dies));

	*level = level_at(position, takes_symbol ? lookup->plain->levels[0].function
						 : debuginfo_qualified_name(info, chain.dies));
	return location;
}

static int nearest_first(const void *left, const void *right)
{
	const struct lookup *a = left, *b = right;

	return a->distance != b->distance ? COMPARE(a->distance, b->distance)
					  : COMPARE(a->vaddr, b->vaddr);
}

// Works while the sections are being inflated, and takes back what came from a damaged one.
static void look_up(struct lookup *lookups, size_t count)
{
	struct lookup *const end = lookups + count;
	struct debuginfo *info;

	for (struct lookup *lookup = lookups; lookup < end; lookup++) {
		locate_in_symbols(lookup);
		if ((info = enter_early(lookup->image))) {
			lookup->distance = debuginfo_distance(info, lookup->vaddr);
			image_debuginfo_leave(lookup->image);
		}
	}
	qsort(lookups, count, sizeof(*lookups), nearest_first);
	for (struct lookup *lookup = lookups; lookup < end; lookup++) {
		*lookup->slot = (void *)lookup->plain;
		if ((info = enter_early(lookup->image))) {
			*lookup->slot = (void *)locate_in_dwarf(lookup, info);
			image_debuginfo_leave(lookup->image);
		}
	}
	for (struct lookup *lookup = lookups; lookup < end; lookup++) {
		if (image_debuginfo_enter(lookup->image))
			image_debuginfo_leave(lookup->image);
		else
			*lookup->slot = (void *)lookup->plain;
	}
}

void image_locate_all(struct location_query *queries, size_t count)
{
	static const struct location underway;
	CLEANUP(vec_cleanup) VEC(struct lookup) lookups = { 0 };

	for (struct location_query *query = queries; query < queries + count; query++) {
		void **slot = map_slot_number(&locations_of(query->image)->by_vaddr, query->vaddr);

		if (!*slot)
			*slot = locate_in_go(query->image, query->vaddr);
		if (!*slot) {
			*slot = (void *)&underway;
			start_debuginfo(query->image);
			vec_push(&lookups, (struct lookup){ .image = query->image,
							    .vaddr = query->vaddr,
							    .slot = slot });
		}
		query->location = *slot;
	}
	if (lookups.count == 0)
		return;
	look_up(lookups.items, lookups.count);
	for (struct location_query *query = queries; query < queries + count; query++) {
		if (query->location == &underway)
			query->location =
				map_get_number(&query->image->locations->by_vaddr, query->vaddr);
	}
}

const struct location *image_locate(struct image *image, uint64_t vaddr)
{
	struct location_query query = { .image = image, .vaddr = vaddr };

	image_locate_all(&query, 1);
	return query.location;
}
