#include "cli/watch/libsystemd.h"

#include <dlfcn.h>

bool libsystemd_load(struct libsystemd *ret, struct error *error)
{
	void *library = dlopen("libsystemd.so.0", RTLD_NOW);
	bool loaded = library != NULL;
	struct libsystemd functions;

#define LOAD(name) loaded = loaded && (functions.name = dlsym(library, "sd_journal_" #name));
	JOURNAL_FUNCTIONS(LOAD)
#undef LOAD
	if (!loaded)
		return error_set(error, "reading the journal needs libsystemd: %s", dlerror());
	*ret = functions;
	return true;
}
