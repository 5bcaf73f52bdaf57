// The reports with which sanitizers end a process.
#pragma once

#include "report/cause/scene.h"
#include "report/cause/verdict.h"

// False if the scene shows none.
bool sanitizer_judge(const struct scene *scene, struct verdict *verdict);

// What a sanitizer's handler said of the fault at frame `faulted`, or NULL.
const char *sanitizer_message_of_handler(struct process *process, const struct stack *stack,
					 size_t faulted);
