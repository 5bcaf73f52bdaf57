// Several bugs that look alike, of which the argument names one. -DREVISED makes a later release,
// in which lines have shifted and unrelated code has come between the functions.
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <functional>

#include "common.h"

#ifdef REVISED
#line 1000
extern "C" OWN_FRAME int added_feature(int count)
{
	return count > 3 ? count * rand() : atoi(getenv("HOME"));
}
#endif

static volatile int zero;

INLINED void store()
{
	*null_pointer = 1;
}

OWN_FRAME static void first_twin(int)
{
	store();
}

OWN_FRAME static void second_twin(int)
{
	store();
}

OWN_FRAME static void other_caller(int depth)
{
	first_twin(depth);
}

OWN_FRAME static void descend(int depth)
{
	if (depth > 0)
		descend(depth - 1);
	else
		store();
}

OWN_FRAME static void check(int which)
{
	assert(which != 1);
	assert(which != 2);
}

OWN_FRAME static void give_up(int)
{
	abort();
}

OWN_FRAME static void give_in(int)
{
	abort();
}

OWN_FRAME static void call(const std::function<void()> &task)
{
	task();
}

OWN_FRAME static void with_lambda(int depth)
{
	call([depth] { *null_pointer = depth; });
}

static const struct {
	const char *name;
	void (*run)(int);
} bugs[] = {
	{ "first_twin", first_twin },
	{ "second_twin", second_twin },
	{ "other_caller", other_caller },
	{ "descend", descend },
	{ "check", check },
	{ "give_up", give_up },
	{ "give_in", give_in },
	{ "with_lambda", with_lambda },
};

OWN_FRAME int main(int count, char **arguments)
{
	for (const auto &bug : bugs) {
		if (!strcmp(arguments[1], bug.name))
			bug.run(count > 2 ? atoi(arguments[2]) : zero);
	}
	return 0;
}
