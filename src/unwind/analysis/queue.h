// A priority queue of numbers, the smallest first.
#pragma once

#include "base/vec.h"

struct queue {
	VEC(uint64_t) heap;
};

void queue_push(struct queue *queue, uint64_t number);
bool queue_pop(struct queue *queue, uint64_t *ret);
