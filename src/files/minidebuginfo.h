// .gnu_debugdata: a compressed ELF file with the symbols that .dynsym lacks, as Fedora ships.
#pragma once

#include "files/elf_file.h"

// NULL if there is none or it is damaged. The caller closes it.
struct elf_file *minidebuginfo_open(const struct elf_file *binary);
