// With stack probes, it runs out of stack before the prologue has stored its argument.
int descend(int depth)
{
	char room[64 << 20];

	return room[depth];
}

int main(void)
{
	return descend(7);
}
