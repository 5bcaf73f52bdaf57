// A program that crashes in its library, layers_library.c.
#include "common.h"

void enter_library(int *target);

OWN_FRAME static void call_library(void)
{
	enter_library(null_pointer); // at: call_library
}

int main(void)
{
	call_library();
	USE(0);
	return 0;
}
