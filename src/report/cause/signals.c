#include "report/cause/signals.h"

static const char *const names[] = {
	NULL,	     "SIGHUP",	"SIGINT",    "SIGQUIT", "SIGILL",   "SIGTRAP", "SIGABRT", "SIGBUS",
	"SIGFPE",    "SIGKILL", "SIGUSR1",   "SIGSEGV", "SIGUSR2",  "SIGPIPE", "SIGALRM", "SIGTERM",
	"SIGSTKFLT", "SIGCHLD", "SIGCONT",   "SIGSTOP", "SIGTSTP",  "SIGTTIN", "SIGTTOU", "SIGURG",
	"SIGXCPU",   "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO",   "SIGPWR",  "SIGSYS",
};

// From asm-generic/siginfo.h. A signal's own codes count from 1, and a sender's down from 0.
static const char *const fault_codes[][15] = {
	[SIGILL] = { "ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC",
		     "ILL_PRVREG", "ILL_COPROC", "ILL_BADSTK", "ILL_BADIADDR" },
	[SIGTRAP] = { "TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT", "TRAP_UNK",
		      "TRAP_PERF" },
	[SIGBUS] = { "BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO" },
	[SIGFPE] = { "FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND",
		     "FPE_FLTRES", "FPE_FLTINV", "FPE_FLTSUB", [13] = "FPE_FLTUNK",
		     "FPE_CONDTRAP" },
	[SIGSEGV] = { "SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR", "SEGV_ACCADI",
		      "SEGV_ADIDERR", "SEGV_ADIPERR", "SEGV_MTEAERR", "SEGV_MTESERR",
		      "SEGV_CPERR" },
};
static const char *const sender_codes[] = { "SI_USER",	  "SI_QUEUE", "SI_TIMER", "SI_MESGQ",
					    "SI_ASYNCIO", "SI_SIGIO", "SI_TKILL" };

const char *signal_name(int number)
{
	return number > 0 && number < (int)ARRAY_SIZE(names) ? names[number] : NULL;
}

const char *signal_code_name(int number, int code)
{
	if (code == SI_KERNEL)
		return "SI_KERNEL";
	if (code <= 0)
		return code > -(int)ARRAY_SIZE(sender_codes) ? sender_codes[-code] : NULL;
	if (number == SIGSYS)
		return code == 1 ? "SYS_SECCOMP" : code == 2 ? "SYS_USER_DISPATCH" : NULL;
	if (number < 0 || number >= (int)ARRAY_SIZE(fault_codes) ||
	    code > (int)ARRAY_SIZE(fault_codes[0]))
		return NULL;
	return fault_codes[number][code - 1];
}
