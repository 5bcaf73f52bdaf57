// What the crashing programs share. A comment `// at: NAME` marks a line that a test expects.
#pragma once

#ifdef __clang__
#define OWN_FRAME __attribute__((noinline, disable_tail_calls))
#else
#define OWN_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif
#define INLINED static inline __attribute__((always_inline))

// Keeps a value alive, and what it points to written.
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

// A null pointer that the compiler cannot see through.
static int *volatile null_pointer __attribute__((unused));
