#include "arch/go_abi.h"

#include <elf.h>
#include <string.h>

// As pushCall() does in the runtime's signal_*.go.
uint64_t go_injected_frame_size(const struct arch *arch)
{
	switch (arch->machine) {
	case EM_AARCH64:
		return 16;
	case EM_PPC64:
		return 32;
	default:
		return arch->link == REG_NONE ? 0 : arch->format.word_size;
	}
}

// It pushes registers with a store-multiple.
bool go_misstates_frame(const struct arch *arch, const char *function)
{
	return arch->machine == EM_ARM && strcmp(function, "runtime.sigtramp") == 0;
}
