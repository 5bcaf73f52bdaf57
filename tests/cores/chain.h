// A call chain that records itself, so that its truth comes from no unwinder.
#pragma once

#include <stdint.h>

#include "common.h"

void chain_push(const char *function, uintptr_t return_address);
void chain_pop(void);

// Complemented, so that the record leaves no stray copy of a return address on the stack.
#define ENTER() chain_push(__func__, ~(uintptr_t)__builtin_return_address(0))
#define LEAVE(value) \
	do { \
		long result = (value); \
		chain_pop(); \
		return result; \
	} while (0)

// In chain_library.c. It calls `next`.
long library_entry(long (*next)(long), long value);
