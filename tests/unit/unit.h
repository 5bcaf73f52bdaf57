// cmocka, with the headers that it needs first, and seeded numbers for property tests.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/util.h"

// The bytes of a string literal, without its final zero.
#define BYTES(literal) ((struct bytes){ (const uint8_t *)(literal), sizeof(literal) - 1 })

// A number below `bound`, from a sequence that `state` seeds.
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (*state >> 24) % bound;
}
