#include "unwind/analysis/queue.h"

void queue_push(struct queue *queue, uint64_t number)
{
	size_t at = queue->heap.count;

	vec_push(&queue->heap, number);

	uint64_t *heap = queue->heap.items;

	for (; at > 0 && heap[(at - 1) / 2] > number; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = number;
}

bool queue_pop(struct queue *queue, uint64_t *ret)
{
	if (queue->heap.count == 0)
		return false;

	uint64_t *heap = queue->heap.items;
	size_t count = --queue->heap.count, at = 0;

	*ret = heap[0];
	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && heap[child + 1] < heap[child];
		if (heap[child] >= heap[count])
			break;
		heap[at] = heap[child];
	}
	heap[at] = heap[count];
	return true;
}
