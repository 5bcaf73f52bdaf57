// Rules for code that has no unwind tables, from its instructions. Each answer is worked out once,
// and lives as long as the analysis.
#pragma once

#include "unwind/analysis/derive.h"

struct finding {
	enum reach reach;
	bool is_doubtful; // its caller needs more evidence
	size_t count;
	const struct rule *rules[MAX_DERIVED_RULES]; // the better first
};

struct analysis *analysis_open(struct process *process, bool uses_symbols);
void analysis_close(struct analysis *analysis);

// By following the code from the point to a return.
const struct finding *analysis_forward(struct analysis *analysis, struct point point);

// By following the code to the point: from a given entry, from the one that the symbols give, or
// from the nearest prologue that leads there.
const struct finding *analysis_from_entry(struct analysis *analysis, uint64_t entry,
					  struct point point);
const struct finding *analysis_from_symbol(struct analysis *analysis, struct point point);
const struct finding *analysis_from_prologue(struct analysis *analysis, struct point point);

// The entry of the point's function according to the symbols, or 0.
uint64_t analysis_entry(struct analysis *analysis, struct point point);
