// Code that DWARF seems to describe, and does not.
#include "common.h"

#define TEN(statement) \
	statement statement statement statement statement statement statement statement statement \
		statement

volatile int counter;

// Once the linker has discarded it, its DWARF runs from address 0 over the functions below.
void discarded(void)
{
	TEN(TEN(TEN(TEN(counter++;))))
}

OWN_FRAME void before(void)
{
	counter++; // at: before
}

// Without a row of its own, so the last row of `before` covers it.
__asm__(".section .text.before\n"
	".type assembled, @function\n"
	"assembled: nop; nop; nop; nop\n"
	".size assembled, . - assembled\n");

__attribute__((section(".text.before"))) OWN_FRAME void after(void)
{
	counter--;
}

// Twins that a linker can fold into one.
OWN_FRAME int left(int value)
{
	return value * 7; // at: left
}

OWN_FRAME int a_right(int value)
{
	return value * 7; // at: a_right
}

int main(void)
{
	before();
	after();
	return left(counter) + a_right(counter);
}
