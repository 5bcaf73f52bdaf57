// The bounds on size, count and time that an input can meet; docs/limits.md lists them. How far one
// heuristic looks is a MAX_ constant beside its code.
#pragma once

#include "base/util.h"

// A core.

#define LIMIT_CORE_SIZE (4096 * GIB) // once decompressed
#define LIMIT_THREADS 250000
#define LIMIT_MAPPINGS 4000000
// A thread's notes take up to 12 KiB, with the largest vector registers.
#define LIMIT_NOTES_SIZE (1 * GIB)
// The history that a stream may ask a decoder to keep: that of `zstd --long=31`.
#define LIMIT_WINDOW_LOG 31
// A core of untouched memory compresses as well as a bomb does, so only size tells them apart. A
// stream may give this much, and beyond it this many times what it has taken from the file.
#define LIMIT_FREE_EXPANSION (200 * GIB)
#define LIMIT_EXPANSION_RATIO 1000
// Memory for kept pages. Wanted pages beyond it go to the scratch file.
#define LIMIT_KEPT_BYTES (64 * MIB)
// The part of it for pages that are not wanted, which is enough to hold most cores whole.
#define LIMIT_SPARE_BYTES (16 * MIB)
#define LIMIT_LINKED_OBJECTS 100000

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
// For one function. Only generated code has more.
#define LIMIT_VARIABLES 256
// For one core, in bytes of report. A frame has about 500.
#define LIMIT_VARIABLES_SIZE (256 * MIB)
// What is shown of one value; "..." marks the cut.
#define LIMIT_VALUE_STRING 200		  // bytes of a string
#define LIMIT_VALUE_ELEMENTS 16		  // of an array
#define LIMIT_VALUE_MEMBERS 32		  // of a structure, with its bases
#define LIMIT_VALUE_LENGTH 2048		  // no member or element starts beyond it
#define LIMIT_REPORT_SIZE (8 * GIB)	  // as JSON, at the limit on frames
#define LIMIT_WATCH_REPORT_SIZE (1 * GIB) // 10,000 threads of 100 frames take about 300 MiB
// One item, such as a frame with its variables. As a tree it takes up to 300 times this.
#define LIMIT_STORED_ITEM_SIZE MIB
// Later groups are listed without their stacks, since GitLab takes at most 30 MB.
#define LIMIT_JUNIT_STACKS 1000
// GitHub drops a job summary of over 1 MiB.
#define LIMIT_MARKDOWN_GROUPS_SIZE (800 * KIB)
#define LIMIT_MARKDOWN_FAILURES_SIZE (64 * KIB)
// Sentry refuses an event of over 1 MB.
#define LIMIT_SENTRY_EVENT_SIZE 1000000

// The files that it names.

// Linkers write 8 to 32 bytes. It becomes a file name, of two digits a byte.
#define LIMIT_BUILD_ID_SIZE 64
// Files and folders. Several times the largest build trees.
#define LIMIT_TREE_ENTRIES 5000000
// Forty times the .debug_info of Ceph.
#define LIMIT_SECTION_SIZE (16 * GIB)
// Of a large section to its compressed size. The strings of heavily templated C++ reach about 10.
#define LIMIT_SECTION_RATIO 200
// Once decompressed. A web browser's is about 50 MiB.
#define LIMIT_MINIDEBUGINFO_SIZE (256 * MIB)
#define LIMIT_DUMPED_IMAGE_SIZE (1 * GIB)
// The C++ demangler takes some 100 bytes of stack for each byte of a name.
#define LIMIT_MANGLED_LENGTH 16384
#define LIMIT_SOURCE_SIZE (64 * MIB)

// Runtimes.

// Records that all the registries together may make us read.
#define LIMIT_JIT_RECORDS 5000000
#define LIMIT_JIT_OBJECT_SIZE (1 * GIB)
#define LIMIT_PERF_MAP_SIZE (1 * GIB) // a busy JVM writes some tens of MiB
// Interpreters, threads and frames together. Python's own recursion limit is 1000 frames a thread.
#define LIMIT_PYTHON_RECORDS 2000000

// The cache.

// Room for the DWARF of several builds of the largest servers.
#define LIMIT_CACHE_SIZE (4 * GIB)
// Each run that adds an entry looks at all the others.
#define LIMIT_CACHE_ENTRIES 2000

// Time, memory and processes.

#define LIMIT_WORKERS 64	       // so that their queue fits the usual 1,024 descriptors
#define LIMIT_ATTEMPTS 6	       // at one core; each can leave out one more file's DWARF
#define LIMIT_WORKER_SECONDS 3600      // 100 GiB of xz takes about a quarter of it
#define LIMIT_WORKER_MEMORY (16 * GIB) // Ceph, with nothing cached, needs under 1
// With no sign of progress. The longest silent step on a real core takes a few seconds.
#define LIMIT_STALL_SECONDS 60
// Defaults for libdebuginfod's own settings, which the user's environment overrides.
#define LIMIT_DOWNLOAD_STALL_SECONDS "15" // to send 100 KiB; servers unpack a package first
#define LIMIT_DOWNLOAD_SECONDS "1800"
#define LIMIT_DOWNLOAD_SIZE "17179869184" // 16 GiB; a browser's debuginfo is about 5
#define LIMIT_SEARCH_MS 30000 // for one tree; some 10,000 folders a second when none is cached
#define LIMIT_RECORDERS 4     // each may take --max-memory
#define LIMIT_TASKS 4096      // under 2 MiB; further entries wait in the journal
