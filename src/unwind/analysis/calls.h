// How a path gets past a call.
#pragma once

#include "unwind/analysis/frontier.h"

// The node has just executed `insn`.
void follow_call(struct search *search, struct node *node, const struct insn *insn);

// Goes on at `next`, unless the call seems never to return.
void continue_after_call(struct search *search, struct node *node, struct call call, uint64_t next);
