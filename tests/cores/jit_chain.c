// Run by LLVM's lli, which compiles and registers it as it would any JIT code.
#include "common.h"

OWN_FRAME void inner(int *place)
{
	*place = 1; // at: inner
}

OWN_FRAME void outer(void)
{
	inner(null_pointer); // at: outer
}

OWN_FRAME int main(void)
{
	outer();
	return 0;
}
