#include "cli/number.h"

#include <ctype.h>
#include <errno.h>

bool number_parse(const char *text, uint64_t min, uint64_t max, uint64_t *ret)
{
	char *end;

	errno = 0;

	uint64_t number = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)text[0]) || *end || errno || number < min || number > max)
		return false;
	*ret = number;
	return true;
}
