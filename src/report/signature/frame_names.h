// Function names as a signature needs them, and whose code they name.
#pragma once

#include "unwind/unwind.h"

// Without what differs from one build to the next: clone suffixes, template arguments, parameters,
// ABI tags and the numbers of lambdas.
const char *name_normalize(struct arena *arena, const char *name);

// The lambda that a template was instantiated for, normalized; NULL if none.
const char *name_of_lambda_argument(struct arena *arena, const char *name);

// The frame's name in the symbol table, which does not depend on DWARF; or NULL.
const char *frame_symbol(struct process *process, const struct frame *frame);

// The C library, the loader, or the runtime of a language or a sanitizer.
bool module_is_runtime(const struct module *module);

// CPython itself, or an extension of its standard library.
bool module_is_interpreter(const struct module *module);

// The C library, which is the executable if that is linked statically; NULL if it is not known.
struct module *process_libc(struct process *process);

// Whether the frame is in such a module, or in such code that was linked into another.
bool frame_is_runtime(struct process *process, const struct module *libc,
		      const struct frame *frame);

// The same for a function that was inlined at the frame. `file` may be NULL.
bool inlined_is_runtime(struct process *process, const struct module *libc,
			const struct frame *frame, const char *name, const char *file);

// Whether `text` matches one of the patterns, which are separated by spaces. A pattern may start
// or end with a star.
bool name_matches(const char *text, const char *patterns);
