#pragma once

#include <stdint.h>
#include <time.h>

// Since some moment in the past, for measuring how long things take.
static inline double clock_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline int64_t now_ms(void)
{
	return (int64_t)(clock_seconds() * 1000);
}
