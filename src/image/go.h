// The table that Go's runtime keeps of its own functions, .gopclntab, which survives stripping.
// It covers Go code and Go assembly, not the C of a cgo program.
#pragma once

#include "image/image.h"
#include "image/location.h"

// The calls at `vaddr`, innermost first and the physical function last. Returns how many, at most
// `capacity`; 0 if the table has no function there. The image owns the strings.
size_t image_go_locate(struct image *image, uint64_t vaddr, struct source_level *levels,
		       size_t capacity);

bool image_go_function_at(struct image *image, uint64_t vaddr, struct symbol *ret);

// Whether the table names all of the binary's code, so that a report lacks nothing without DWARF.
bool image_is_all_go(struct image *image);

// What a function of Go's runtime means for the stack.
enum go_role {
	GO_ORDINARY,
	GO_OUTERMOST,
	GO_INJECTED,	   // a signal handler made it seem called from the interrupted instruction
	GO_SWITCHES_STACK, // from a goroutine's to the thread's own
	GO_UNDESCRIBED,	   // a signal's trampoline, or assembly that moves sp at will
};

enum go_role image_go_role(struct image *image, uint64_t vaddr);

// NULL where the table does not tell how to reach the caller.
const struct rule *image_go_rule(struct image *image, uint64_t vaddr);
