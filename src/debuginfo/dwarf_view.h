// A libdw handle on sections that lie anywhere in memory. dwarf_begin_elf() on a real file would
// first inflate all its debug sections, one after another.
#pragma once

#include <elfutils/libdw.h>

#include "files/elf_file.h"
#include "files/elf_shell.h"

// `like` gives the machine and byte format. NULL if libdw finds the sections of no use.
struct dwarf_view *dwarf_view_open(const struct elf_file *like,
				   const struct shell_section *sections, size_t count);
void dwarf_view_close(struct dwarf_view *view);

Dwarf *dwarf_view_handle(const struct dwarf_view *view);
