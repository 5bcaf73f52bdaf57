// JIT compilers register object files with the run-time address of each section filled in, but
// with the relocations still to be applied. libdwfl would lay the sections out anew, and skips
// the relative relocations of .eh_frame.
#pragma once

#include "files/elf_file.h"

// Changes an ET_REL file from memory, so that its unwind tables and DWARF hold run-time addresses.
void relocate_object(struct elf_file *file);
