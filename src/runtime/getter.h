// What a method returns, if it only follows pointers, as most overrides of what() do. Its code is
// read, never run.
#pragma once

#include "process/process.h"

// False if the result depends on a condition, on a change to memory, or on anything not followed.
bool getter_result(struct process *process, uint64_t method, uint64_t object, uint64_t *ret);
