// The system calls that a worker may make. Any other fails with ENOSYS.
#pragma once

#include <stdbool.h>

// True also if the kernel has no seccomp. Else false, with errno set.
bool syscall_filter_install(bool for_sanitizer);
