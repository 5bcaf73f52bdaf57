// Crashes below frames that hold variables of many types, in memory, registers and pieces.
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"
#include "separate.h"

enum colour {
	RED,
	GREEN = 5,
	BELOW = -3
};

struct point {
	int x, y;
};

struct record {
	long id;
	const char *label;
	struct point origin;
	unsigned small : 3;
	int negative : 7;
	enum colour colour : 4;
	char tag[8];
	union {
		short narrow;
		unsigned short same;
	};
};

struct pair {
	long first, second;
};

volatile long sink;

OWN_FRAME void nothing(void)
{
	__asm__ volatile("" : : : "memory");
}

OWN_FRAME double innermost(int count, double ratio, float part, const char *text, struct pair pair)
{
	*null_pointer = count;
	USE(text);
	sink = pair.first + pair.second;
	return ratio * part;
}

INLINED void inlined(long amount, const char *reason)
{
	const int factor = -7;

	sink = (long)innermost(42, 0.1, 2.5f, reason, (struct pair){ sink + 11, amount });
	sink = amount * factor;
}

// Optimised, `passed` is left only in its caller's records, and `gone` nowhere.
OWN_FRAME void forgetful(long passed, long gone, long kept)
{
	sink = passed + gone;
	nothing();
	sink = 0;
	inlined(kept, "a \"quoted\"\n\tline\033[0m");
	sink = kept;
}

// Optimised, it ends with a jump.
SEPARATE void hand_over(void)
{
	forgetful(1234, sink, sink + 99);
}

OWN_FRAME void in_memory(void)
{
	const char *secret = getenv("TOKEN");
	static int calls = 17;
	signed char tiny = -128;
	char letter = 'q';
	bool is_set = true;
	uint64_t huge = UINT64_MAX;
	int64_t lowest = INT64_MIN;
	long double wide = -1.25L;
	enum colour named = BELOW, unnamed = 4;
	struct record record = { 7, "seven", { 1, 2 }, 5, -9, BELOW, "abc", { -2 } };
	int few[3] = { 1, -2, 3 }, many[100] = { 0 };
	char long_text[1000];
	char *to_long_text = long_text, *wild = (char *)16, *none = NULL;
	void (*callback)(void) = nothing;
	const char *const *strings = &record.label;

	memset(long_text, 'x', sizeof(long_text));
	USE(&calls);
	USE(&tiny);
	USE(&letter);
	USE(&is_set);
	USE(&huge);
	USE(&lowest);
	USE(&wide);
	USE(&named);
	USE(&unnamed);
	USE(&record);
	USE(few);
	USE(many);
	USE(&to_long_text);
	USE(&wild);
	USE(&none);
	USE(&callback);
	USE(&strings);
	USE(&secret);
	for (volatile int turn = 3; turn < 4; turn++)
		hand_over();
	{
		volatile int out_of_scope = 1;

		USE(&out_of_scope);
	}
}

int main(void)
{
	in_memory();
	return 0;
}
