// One link of a chain of tail calls: the function NAME, which jumps to NEXT.
long NEXT(long value);

long NAME(long value)
{
	return NEXT(value + 1); // at: link
}
