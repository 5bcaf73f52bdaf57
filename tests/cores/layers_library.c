// With -DBUILD=N it becomes another build, with other code at the same addresses.
#include "common.h"

#ifdef BUILD
OWN_FRAME int of_another_build(volatile int *numbers)
{
	return numbers[0] * numbers[1] + numbers[2] * numbers[BUILD] + numbers[4] / numbers[5];
}
#endif

void never_called(void)
{
	USE(1);
}

INLINED void store_inline(volatile int *target)
{
	*target = 1; // at: store_inline
}

OWN_FRAME static void store_hidden(int *target)
{
	char room[200];

	USE(room);
	store_inline(target); // at: store_hidden
}

OWN_FRAME void enter_library(int *target)
{
	store_hidden(target); // at: enter_library
	USE(target);
}

// Less known names for the same code.
void __enter_library(int *target) __attribute__((alias("enter_library")));
void enter_old(int *target) __attribute__((weak, alias("enter_library")));
