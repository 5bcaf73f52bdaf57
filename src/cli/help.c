#include "cli/help.h"

#include <stdio.h>

#include "cli/message.h"

static const char help[] =
	"Usage: corewalk [OPTIONS] CORE               report on one core; - is standard input\n"
	"       corewalk [OPTIONS] EXE -c CORE        the same, as coredumpctl debug calls it\n"
	"       corewalk triage [OPTIONS] PATH...     group the crashes in cores and folders\n"
	"       corewalk run [OPTIONS] -- COMMAND...  run a command, then triage its cores\n"
	"       corewalk watch [OPTIONS]              report each crash systemd-coredump records\n"
	"       corewalk doctor                       see where cores go, and how to get them\n"
	"\n"
	"Says why a program died, with the stack of every thread. A core may be compressed, and\n"
	"corewalk's own JSON or NDJSON can stand in for it.\n"
	"\n"
	"Finding files:\n"
	"  --exe FILE          the executable, if it is no longer where the core says\n"
	"  --sysroot DIR       the crashed system's root\n"
	"  --search DIR        also look here for binaries and debuginfo; repeatable\n"
	"  --perf-map FILE     names for JIT code\n"
	"  --no-cache          neither read nor write $XDG_CACHE_HOME/corewalk\n"
	"\n"
	"The report:\n"
	"  --format FORMAT     one core: text, json, ndjson, sentry, sentry-envelope\n"
	"                      triage and run: text, json, ndjson, junit, markdown, html\n"
	"  --max-frames N      frames kept of each thread, from both ends; 0 is all (256)\n"
	"  --variables         also show arguments and locals, which can hold secrets\n"
	"  --color WHEN        auto, always or never\n"
	"\n"
	"Triage and run:\n"
	"  --baseline FILE     an earlier --format json result, whose crashes are not new\n"
	"  --fail-on WHAT      never, crash or new: when to exit with 3 (never)\n"
	"  -j, --jobs N        cores analysed at once (one for each CPU)\n"
	"  -o, --output FILE   run only: write the report here, apart from the command's output\n"
	"\n"
	"Limits on the analysis of each core:\n"
	"  --timeout SECONDS   (3600)\n"
	"  --max-memory MIB    (16384)\n"
	"\n"
	"  -h, --help          show this\n"
	"  --version           show the version\n"
	"\n"
	"Exit status: 0 a report was written, 1 an input could not be analysed, 2 wrong usage,\n"
	"3 --fail-on tripped. run passes on the status of a command that fails.\n"
	"Environment: DEBUGINFOD_URLS allows downloads; COREWALK_CACHE_MIB bounds the cache (4096).\n";

int print_text(const char *text)
{
	fputs(text, stdout);
	return flush_output() ? STATUS_OK : STATUS_FAILED;
}

int print_help(void)
{
	return print_text(help);
}

int print_version(void)
{
	return print_text("corewalk " COREWALK_VERSION "\n");
}
