// Reaches a crash through the tail calls that the argument names.
#include <string.h>

#include "common.h"
#include "separate.h"

long other_unit(long value);
long in_library(long value);

volatile long sink, choice;

OWN_FRAME long fault(long value)
{
	return *null_pointer + value; // at: fault
}

SEPARATE long harmless(long value)
{
	return sink = value;
}

SEPARATE long third(long value)
{
	sink = 3;
	return fault(value + 3); // at: third
}

SEPARATE long second(long value)
{
	sink = 2;
	if (choice)
		return harmless(value);
	return third(value + 2); // at: second
}

SEPARATE long first(long value)
{
	sink = 1;
	return second(value + 1); // at: first
}

INLINED long helper(long value)
{
	sink = 4;
	return fault(value + 4); // at: helper
}

SEPARATE long inlining(long value)
{
	return helper(value); // at: inlining
}

SEPARATE long two_ways(long value)
{
	if (choice)
		return first(value + 5);
	return third(value);
}

long (*volatile hook)(long) = third;

SEPARATE long maybe_hooked(long value)
{
	if (!choice)
		return hook(value);
	return fault(value + 6);
}

SEPARATE long pong(long value);

SEPARATE long ping(long value)
{
	sink = 7;
	return value > 5 ? fault(value) : pong(value + 1);
}

SEPARATE long pong(long value)
{
	sink = 8;
	return ping(value + 1);
}

long undescribed(long value);

SEPARATE long maybe_undescribed(long value)
{
	if (!choice)
		return undescribed(value);
	return fault(value + 9);
}

__attribute__((cold)) SEPARATE void complain(void)
{
	sink = 10;
}

// gcc moves the crash to rarely.cold.
OWN_FRAME long rarely(long value)
{
	if (!choice) {
		complain();
		*null_pointer = 1;
		complain();
	}
	return value + sink;
}

SEPARATE long to_cold_part(long value)
{
	return rarely(value + 11);
}

#define CASE(function) \
	if (strcmp(arguments[1], #function) == 0) \
	sink = function(count)

OWN_FRAME int main(int count, char **arguments)
{
	CASE(first);
	CASE(inlining);
	CASE(other_unit);
	CASE(in_library);
	CASE(to_cold_part);
	CASE(two_ways);
	CASE(maybe_hooked);
	CASE(ping);
	CASE(maybe_undescribed);
	return 0;
}
