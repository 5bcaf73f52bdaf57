// The procedure of jit_runtime.c as an object file, for GDB's interface.
void generated(void (*callback)(void));

void generated(void (*callback)(void))
{
	callback(); // at: generated
	__asm__ volatile("");
}
