#include "debuginfo/unit_table.h"

#include "debuginfo/saved_index.h"
#include "debuginfo/unit.h"

// Entries for the many files with less .debug_info would only push better ones out of the cache.
#define WORTH_SAVING (256 * KIB)

struct unit_list {
	bool is_loaded;
	code_ranges ranges;
};

// .debug_aranges is quick to read, but clang and Go do not write it. The other units are looked
// at only when it has no answer, since that needs all of .debug_info.
struct unit_table {
	struct unit_list listed, unlisted;
};

void code_ranges_add(struct debuginfo *info, code_ranges *ranges, Dwarf_Die *die, uint64_t offset)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		struct code_range entry = { { start, end }, offset };

		if (debuginfo_is_linked(info, entry.range))
			vec_push(ranges, entry);
	}
}

// Of the copies of one inline function, the linker keeps the first, and may point the DWARF of
// the others at it too. So among equal ranges the first in the file has to come last, and win.
static int outer_first(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	if (a->range.start != b->range.start)
		return COMPARE(a->range.start, b->range.start);
	return a->range.end != b->range.end ? COMPARE(b->range.end, a->range.end)
					    : COMPARE(b->offset, a->offset);
}

void code_ranges_finish(code_ranges *ranges)
{
	CLEANUP(vec_cleanup) VEC(const struct code_range *) open = { 0 };
	code_ranges flat = { 0 };
	uint64_t done = 0;

	if (ranges->count < 2)
		return;
	qsort(ranges->items, ranges->count, sizeof(*ranges->items), outer_first);
	for (size_t i = 0; i <= ranges->count; i++) {
		uint64_t next = i < ranges->count ? ranges->items[i].range.start : UINT64_MAX;

		while (open.count > 0 && done < next) {
			const struct code_range *inner = *vec_last(&open);
			uint64_t end = MIN(inner->range.end, next);

			if (end > done)
				vec_push(&flat,
					 (struct code_range){ { done, end }, inner->offset });
			done = MAX(done, end);
			if (inner->range.end <= next)
				open.count--;
		}
		done = next;
		if (i < ranges->count)
			vec_push(&open, &ranges->items[i]);
	}
	vec_deinit(ranges);
	*ranges = flat;
}

// dwarf_getaranges() would also visit each unit that the section names.
static void read_aranges(struct debuginfo *info, code_ranges *ranges, struct map *units)
{
	struct cursor all = cursor_over(sections_get_all(info->main.sections, SECTION_ARANGES),
					info->main.elf->format);

	while (cursor_left(&all) > 0) {
		size_t start = all.position;
		uint8_t offset_size;
		uint64_t length = unit_read_length(&all, &offset_size);
		size_t length_size = all.position - start;
		struct cursor in = cursor_over(cursor_take(&all, length), all.format);
		uint16_t version = cursor_u16(&in);
		uint64_t offset = cursor_uint(&in, offset_size);
		uint8_t address_size = cursor_u8(&in);

		if (cursor_u8(&in) != 0 || version != 2 || (address_size != 4 && address_size != 8))
			continue;
		if (units) {
			*map_slot_number(units, offset) = units;
			continue;
		}
		cursor_skip(&in, -(length_size + in.position) % (2U * address_size));
		while (cursor_left(&in) >= 2U * address_size) {
			struct code_range entry = { .offset = offset };

			entry.range.start = cursor_uint(&in, address_size);
			entry.range.end = entry.range.start + cursor_uint(&in, address_size);
			if (debuginfo_is_linked(info, entry.range))
				vec_push(ranges, entry);
		}
	}
}

static void collect_listed(struct debuginfo *info, code_ranges *ranges)
{
	read_aranges(info, ranges, NULL);
}

static void collect_from_units(struct debuginfo *info, struct range extent, code_ranges *ranges)
{
	if (range_size(extent) == 0)
		return;

	struct dwarf_view *view = units_view_open(info, &info->main, extent);
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;
	int status;

	while ((status = dwarf_get_units(dwarf_view_handle(view), unit, &unit, NULL, NULL, &root,
					 NULL)) == 0) {
		if (dwarf_tag(&root) == DW_TAG_invalid)
			info->is_damaged = true;
		else
			code_ranges_add(info, ranges, &root,
					extent.start + dwarf_dieoffset(&root) -
						dwarf_cuoffset(&root));
	}
	info->is_damaged |= status < 0;
	dwarf_view_close(view);
}

// Opening a handle costs libdw five system calls, so neighbours share one.
static void collect_unlisted(struct debuginfo *info, code_ranges *ranges)
{
	CLEANUP(map_deinit) struct map listed = { 0 };
	struct range run = { 0 }, unit;

	read_aranges(info, NULL, &listed);
	for (size_t i = 0; unit_extent_at(info, &info->main, i, &unit); i++) {
		if (map_get_number(&listed, unit.start)) {
			collect_from_units(info, run, ranges);
			run.start = unit.end;
		}
		run.end = unit.end;
	}
	collect_from_units(info, run, ranges);
}

static const struct code_range *search(struct debuginfo *info, struct unit_list *list,
				       const char *name,
				       void (*collect)(struct debuginfo *, code_ranges *),
				       uint64_t vaddr)
{
	bool is_large = sections_peek(info->main.sections, SECTION_INFO).size >= WORTH_SAVING;
	const struct saved_index saved = {
		is_large ? info->main.elf : NULL, name, 0, { SAVED_PART(&list->ranges) }
	};

	if (!list->is_loaded && !saved_index_load(info, &saved)) {
		collect(info, &list->ranges);
		code_ranges_finish(&list->ranges);
		saved_index_save(info, &saved);
	}
	list->is_loaded = true;
	return RANGE_FIND(list->ranges.items, list->ranges.count, vaddr);
}

static const struct code_range *search_listed(struct debuginfo *info, uint64_t vaddr)
{
	if (!info->unit_table)
		info->unit_table = NEW(struct unit_table);
	return search(info, &info->unit_table->listed, "listed units", collect_listed, vaddr);
}

uint64_t debuginfo_distance(struct debuginfo *info, uint64_t vaddr)
{
	const struct code_range *found = search_listed(info, vaddr);

	return found ? found->offset : sections_peek(info->main.sections, SECTION_INFO).size;
}

struct unit *unit_table_find(struct debuginfo *info, uint64_t vaddr)
{
	const struct code_range *found = search_listed(info, vaddr);

	if (!found)
		found = search(info, &info->unit_table->unlisted, "unlisted units",
			       collect_unlisted, vaddr);
	return found ? unit_at(info, &info->main, found->offset) : NULL;
}

void unit_table_close(struct unit_table *table)
{
	if (!table)
		return;
	vec_deinit(&table->listed.ranges);
	vec_deinit(&table->unlisted.ranges);
	free(table);
}
