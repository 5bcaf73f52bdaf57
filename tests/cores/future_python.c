// Starts its runtime state as CPython does from 3.13, with the version that the argument gives.
#include <stdint.h>
#include <stdlib.h>

struct {
	char cookie[8];
	uint64_t version;
	uint64_t rest[200];
} _PyRuntime __attribute__((section(".PyRuntime"))) = { .cookie = "xdebugpy" };

int main(int count, char **arguments)
{
	_PyRuntime.version = strtoull(arguments[1], NULL, 16);
	abort();
}
