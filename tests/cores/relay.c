// Crashes under a stack that passes through each of the libraries that it is given, all copies of
// plugin.c.
#include <dlfcn.h>

#include "common.h"

typedef void run_function(void (*callback)(void));

static char **paths;

OWN_FRAME static void relay(void)
{
	if (*paths)
		((run_function *)dlsym(dlopen(*paths++, RTLD_NOW), "plugin_run"))(relay);
	*null_pointer = 1;
}

int main(int argc, char **argv)
{
	paths = argv + 1;
	relay();
	return 0;
}
