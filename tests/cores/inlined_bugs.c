// Bugs in functions that an optimiser inlines or jumps to. The argument names one.
#include <stdio.h>

#include "common.h"

static void clear_total(void)
{
	null_pointer[1] = 0;
}

static void write_total(int total)
{
	*null_pointer = total;
}

static void print_total(int total)
{
	fprintf((FILE *)null_pointer, "%d\n", total);
}

__attribute__((noinline)) int reset(int total)
{
	return *null_pointer = total;
}

__attribute__((noinline)) int close_books(int total)
{
	return reset(total + 1);
}

int main(int count, char **arguments)
{
	char bug = arguments[1][0];

	if (bug == 'c')
		clear_total();
	if (bug == 'w')
		write_total(count);
	if (bug == 'p')
		print_total(count);
	return bug == 't' ? close_books(count) + 1 : count;
}
