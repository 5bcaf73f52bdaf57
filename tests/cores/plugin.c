// A library for plugin_host.c. -DOTHER_BUILD makes one that differs a little, under another name.
#include "common.h"

#ifdef OTHER_BUILD
#define plugin_step other_step
#endif

int plugin_calls = 1;

OWN_FRAME static void plugin_step(void (*callback)(void))
{
#ifdef OTHER_BUILD
	__asm__ volatile(".rept 32\n nop\n .endr");
#endif
	callback();
	plugin_calls++;
}

OWN_FRAME void plugin_run(void (*callback)(void))
{
	plugin_step(callback);
	plugin_calls++;
}
