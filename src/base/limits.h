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
#define LIMIT_STACK_SWITCHES 1000 // steps of one thread that do not move up its stack
#define LIMIT_EXPRESSION_STEPS 1000
#define LIMIT_EXPRESSION_DEPTH 64

// Code analysis and scanning. Past these a stack ends with `no-caller`.
#define LIMIT_SEARCH_INSTRUCTIONS 60000	     // for one search
#define LIMIT_ANALYSIS_INSTRUCTIONS 50000000 // for one core
#define LIMIT_SEARCH_RETRIES 16
#define LIMIT_CALLEE_DEPTH 8 // in asking whether a call returns
#define LIMIT_JUMP_TABLE_ENTRIES 1024
#define LIMIT_ENTRY_DISTANCE (64 * KIB) // from a pc back to the start of its function
#define LIMIT_SCAN_BYTES MIB
#define LIMIT_SCAN_CANDIDATES 1024
#define LIMIT_LOOKAHEAD_FRAMES 256
#define LIMIT_SCAN_WORK 200000000 // words and trial steps, for one core

// A report.
#define LIMIT_NAME_LENGTH 4096 // once demangled
#define LIMIT_MESSAGE_LENGTH 4096
#define LIMIT_WARNINGS 200
