#include "folder.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

char *make_test_folder(void)
{
	return must_allocate(mkdtemp(must_allocate(strdup(P_tmpdir "/corewalk-XXXXXX"))));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

void remove_test_folder(char *path)
{
	nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	free(path);
}
