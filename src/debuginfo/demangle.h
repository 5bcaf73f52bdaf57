// Symbols as their languages write them: C++ and Rust.
#pragma once

#include "base/arena.h"

// Qualified, without parameters, hash or clone suffix, and cut at LIMIT_NAME_LENGTH. NULL if the
// name is not mangled, or not in a way that the demangler knows.
const char *demangle(struct arena *arena, const char *name);

// The same for a C++ type, as std::type_info names it.
const char *demangle_type(struct arena *arena, const char *name);

struct symbol_name {
	const char *function; // demangled if need be, and without a symbol version
	const char *clone;    // what the compiler added, such as ".part.0.cold"; or ""
};

struct symbol_name demangle_symbol(struct arena *arena, const char *symbol);
