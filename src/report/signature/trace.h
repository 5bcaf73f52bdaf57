// A thread's frames as a signature sees them, each with a label that is the same in every run.
#pragma once

#include "base/map.h"
#include "report/report.h"
#include "unwind/unwind.h"

struct label {
	const char *text;
	bool is_runtime;  // the C library or a language's runtime; its text is only a last resort
	bool is_nameless; // the text stands for a name
	bool is_folded;	  // a lambda that was inlined into a library's template
	uint64_t offset;  // of the pc in a nameless function
};

// Labels each site once.
struct labeller {
	struct process *process;
	const struct module *libc;
	bool skips_interpreter; // counts its native frames as a runtime's
	struct map labels;
};

struct trace {
	struct labeller *labeller;
	struct report_thread *thread;
	const struct stack *stack;
	size_t first_frame; // of the stack
	bool is_of_source;  // includes inlined calls and tail calls, which only debuginfo reveals
	size_t next_frame, next_report_frame;
};

struct step {
	struct report_frame *frame;
	const struct label *label;
};

// False at the end of the stack.
bool trace_next(struct trace *trace, struct step *ret);
