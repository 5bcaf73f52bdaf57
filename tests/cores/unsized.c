// Crashes in x86-64 assembly whose symbols have no size. With an argument it crashes in the code
// that follows them, which belongs to a static function.
#include "common.h"

__asm__(".text\n"
	".globl unsized_with_cfi, unsized_bare\n"
	".type unsized_with_cfi, @function\n"
	"unsized_with_cfi: .cfi_startproc\n"
	"	sub $8, %rsp; .cfi_adjust_cfa_offset 8\n"
	"	call unsized_bare\n"
	"	.cfi_endproc\n"
	"unsized_bare: nop\n"
	"	movl $1, 0\n"
	"	ret\n"
	".type neighbour, @function\n"
	"neighbour: .cfi_startproc\n"
	"	nop\n"
	"	movl $1, 0\n"
	"	ret; .cfi_endproc\n"
	".size neighbour, . - neighbour\n");

void unsized_with_cfi(void);
void neighbour(void);

int main(int count, char **arguments)
{
	if (count > 1)
		neighbour();
	else
		unsized_with_cfi();
	USE(arguments);
	return 0;
}
