#include "debuginfo/split.h"

#include <stdio.h>

#include "debuginfo/unit.h"

static const char *resolve(struct arena *arena, const char *folder, const char *path)
{
	return path[0] == '/' ? path : arena_printf(arena, "%s/%s", folder, path);
}

// libdw opens these paths itself, and would wait for ever on a FIFO.
static bool paths_are_safe(const struct elf_file *file, const char *build_folder, const char *name)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	AUTO_FREE char *path = realpath(arena_printf(&arena, "/proc/self/fd/%d", file->fd), NULL);
	const char *folder =
		path ? arena_strndup(&arena, path, (size_t)(strrchr(path, '/') - path)) : ".";
	const char *const candidates[] = {
		arena_printf(&arena, "%s.dwp", path ? path : ""),
		resolve(&arena, folder, name),
		resolve(&arena, resolve(&arena, folder, build_folder ? build_folder : "."), name),
	};
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		if (stat(candidates[i], &status) == 0 && !S_ISREG(status.st_mode))
			return false;
	}
	return true;
}

// libdw alone can tie a split unit to its skeleton, and only in a handle that it opened on the
// file. That file holds little besides the line tables.
static bool open_split(struct debuginfo *info, struct unit *unit, const char *name, Dwarf_Die *ret)
{
	const struct elf_file *file = info->main.elf;
	Dwarf_Die skeleton;

	if (file->fd < 0 ||
	    !paths_are_safe(file, unit_string(info, &unit->root, DW_AT_comp_dir), name))
		return false;
	if (!info->skeletons) {
		info->skeletons = dwarf_begin(file->fd, DWARF_C_READ);
		// Or libdw would open the path of the supplement too.
		if (info->skeletons)
			dwarf_setalt(info->skeletons, info->skeletons);
	}
	return dwarf_offdie(info->skeletons, unit->offset + dwarf_dieoffset(&unit->root),
			    &skeleton) &&
	       dwarf_cu_info(skeleton.cu, NULL, NULL, NULL, ret, NULL, NULL, NULL) == 0 && ret->cu;
}

struct unit *split_unit_of(struct debuginfo *info, struct unit *unit)
{
	if (unit->split)
		return unit->split;

	const char *name = unit_string(info, &unit->root, DW_AT_dwo_name);
	Dwarf_Die root;

	if (!name)
		name = unit_string(info, &unit->root, DW_AT_GNU_dwo_name);
	unit->split = unit;
	if (name && open_split(info, unit, name, &root))
		unit->split = unit_of(info, &root);
	else if (name)
		debuginfo_add_note(
			info,
			"inlined calls are missing: no %s of this build was found where it was compiled or beside the binary, nor a .dwp (which needs elfutils 0.191)",
			name);
	return unit->split;
}
