// The C++ exception that a thread is handling, from libstdc++'s or libc++abi's own records.
#pragma once

#include "process/process.h"

// The process owns the strings.
struct exception {
	const char *type;
	const char *text;	    // what(), or a thrown string; or NULL
	uint64_t terminate_handler; // as it was at the throw
};

// The one that the thread's TLS names. `stack_end` is the highest address known to be its stack.
// Unless `is_thorough`, pointers that need a second pass over a compressed core are not followed.
bool exception_of_thread(struct process *process, uint64_t thread_pointer, uint64_t stack_end,
			 bool is_thorough, struct exception *ret);

// The one that `frames` point to, which should be those just inside the throw. For when the TLS is
// elsewhere, as that of a library loaded by dlopen() is.
bool exception_in_frames(struct process *process, struct range frames, struct exception *ret);
