// For a function that may be left by a jump, but is neither inlined nor cloned.
#pragma once

#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif
