// Two frames of the chain that can be built as a library of their own.
#include "chain.h"

OWN_FRAME static long library_inner(long (*next)(long), long value)
{
	char buffer[40];

	ENTER();
	USE(buffer);
	LEAVE(next(value));
}

OWN_FRAME long library_entry(long (*next)(long), long value)
{
	ENTER();
	LEAVE(library_inner(next, value + 1));
}
