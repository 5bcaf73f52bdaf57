// Every bound on what an input can make corewalk do. docs/limits.md lists those that users can
// meet.
#pragma once

#include "base/util.h"

// A core.
#define LIMIT_CORE_SIZE (4096 * GIB) // once decompressed
#define LIMIT_THREADS 250000
#define LIMIT_MAPPINGS 4000000

// Stacks.
#define LIMIT_FRAMES_PER_THREAD 5000000
#define LIMIT_FRAMES_PER_CORE 20000000
#define LIMIT_EXPRESSION_STEPS 1000
#define LIMIT_EXPRESSION_DEPTH 64

// A report.
#define LIMIT_NAME_LENGTH 4096 // once demangled
#define LIMIT_MESSAGE_LENGTH 4096
#define LIMIT_WARNINGS 200
