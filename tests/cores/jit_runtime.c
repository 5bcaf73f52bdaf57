// A small x86-64 JIT runtime: REGISTRY COUNT STATE [OBJECT]. It generates COUNT procedures,
// registers each, and crashes in a callback of the middle one. STATE is "whole", "searched" (an
// unwinder has been through the registry), "circular" or "corrupt".
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include "common.h"

#define STRIDE 32

// sub $40, %rsp; call *%rdi; add $40, %rsp; ret
static const uint8_t procedure[] = { 0x48, 0x83, 0xec, 0x28, 0xff, 0xd7,
				     0x48, 0x83, 0xc4, 0x28, 0xc3 };

struct table {
	uint8_t cie[24];
	struct {
		uint32_t length, cie;
		int32_t start, size;
		uint8_t rules[8];
	} fde;
	uint64_t terminator;
};

static uint8_t *code;
static struct table *tables;
static long count;
static const char *state;

static void generate(void)
{
	static const struct table
		pattern = {
			{ 20, 0, 0,    0,  0, 0,    0,	  0, 1, 'z',  'R',
			  0,  1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1 },
			{ 20, 28, 0, sizeof(procedure), { 0, 0x44, 0x0e, 48, 0x46, 0x0e, 8 } },
		};

	code = mmap(NULL, count * (STRIDE + sizeof(*tables)), PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	tables = (struct table *)(code + count * STRIDE);
	for (long i = 0; i < count; i++) {
		memcpy(code + i * STRIDE, procedure, sizeof(procedure));
		tables[i] = pattern;
		tables[i].fde.start = code + i * STRIDE - (uint8_t *)&tables[i].fde.start;
	}
}

// `link` is the last of a list.
static void damage(void **link, void *first)
{
	if (strcmp(state, "circular") == 0)
		*link = first;
	if (strcmp(state, "corrupt") == 0)
		*link = (void *)0x5858585858585858;
}

static _Unwind_Reason_Code pass_frame(struct _Unwind_Context *context, void *unused)
{
	return _URC_NO_REASON;
}

void __register_frame_info(const void *table, void *object);

static void register_libgcc(void)
{
	void *(*objects)[8] = calloc(count, sizeof(*objects));

	for (long i = 0; i < count; i++)
		__register_frame_info(&tables[i], objects[i]);
	damage(&objects[0][5], objects[count - 1]);
	if (strcmp(state, "searched") == 0)
		_Unwind_Backtrace(pass_frame, NULL);
}

static void *find(const char *library, const char *name)
{
	void *function = dlsym(dlopen(library, RTLD_NOW), name);

	if (!function)
		exit(1);
	return function;
}

static void register_llvm(void)
{
	void (*add)(void *) = find("libunwind.so.1", "__register_frame");

	for (long i = 0; i < count; i++)
		add(&tables[i].fde);
	if (strcmp(state, "corrupt") == 0)
		tables[count - 1].fde.cie = 0x58585858;
}

// unw_dyn_info_t. Its header's package conflicts with LLVM's.
struct dyn_info {
	void *next, *previous;
	uint8_t *start, *end;
	uintptr_t gp;
	int32_t format, padding;
	uintptr_t load_offset;
	const char *name;
	void *base;
	uintptr_t length;
	int32_t *table;
};

static void register_libunwind(int format)
{
	void (*add)(void *) = find("libunwind.so.8", "_U_dyn_register");
	struct dyn_info *infos = calloc(count, sizeof(*infos));
	int32_t(*pairs)[2] = calloc(count, sizeof(*pairs));

	for (long i = 0; i < count; i++) {
		infos[i] = (struct dyn_info){ .start = code + i * STRIDE,
					      .end = code + i * STRIDE + sizeof(procedure),
					      .format = format,
					      .name = i == count / 2 ? "generated" : "bystander" };
		if (format) {
			pairs[i][0] = i * STRIDE;
			pairs[i][1] = (uint8_t *)&tables[i].fde - code;
			infos[i].base = code;
			infos[i].length = 1;
			infos[i].table = pairs[i];
		}
		add(&infos[i]);
	}
	damage(&infos[0].next, &infos[count - 1]);
}

struct code_entry {
	void *next, *previous, *object;
	uint64_t size;
};

struct {
	uint32_t version, action;
	struct code_entry *relevant, *first;
} __jit_debug_descriptor = { 1 };

// As LLVM does: copies the code out of an object, and writes addresses into its section headers.
static void load_object(struct code_entry *entry, const char *path, uint8_t *place)
{
	Elf64_Ehdr *header = entry->object = malloc(1 << 16);

	entry->size = read(open(path, O_RDONLY), header, 1 << 16);

	Elf64_Shdr *sections = (Elf64_Shdr *)((char *)header + header->e_shoff);

	for (Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
		if (section->sh_flags & SHF_EXECINSTR)
			memcpy(place, (char *)header + section->sh_offset, section->sh_size);
		if (section->sh_flags & SHF_ALLOC)
			section->sh_addr = section->sh_flags & SHF_EXECINSTR ? (uintptr_t)place
									     : (uintptr_t)tables;
	}
}

static void describe_only(struct code_entry *entry, uint8_t *place)
{
	struct {
		Elf64_Ehdr header;
		Elf64_Shdr text;
	} object = {
		{ ELFMAG "\2\1\1", ET_REL, EM_X86_64, .e_shoff = 64, .e_shentsize = 64,
		  .e_shnum = 1 },
		{ .sh_flags = SHF_EXECINSTR, .sh_addr = (uintptr_t)place, .sh_size = STRIDE },
	};

	entry->object = memcpy(malloc(sizeof(object)), &object, entry->size = sizeof(object));
}

static void register_gdb(const char *path)
{
	struct code_entry *entries = calloc(count, sizeof(*entries));

	for (long i = 0; i < count; i++) {
		if (i == count / 2)
			load_object(&entries[i], path, code + i * STRIDE);
		else
			describe_only(&entries[i], code + i * STRIDE);
		entries[i].next = __jit_debug_descriptor.first;
		__jit_debug_descriptor.first = &entries[i];
	}
	damage(&entries[0].next, &entries[count - 1]);
}

OWN_FRAME static void callback(void)
{
	*null_pointer = 1;
}

OWN_FRAME static void enter(uint8_t *entry)
{
	printf("%p\n", entry);
	fflush(stdout);
	((void (*)(void (*)(void)))entry)(callback);
}

int main(int argc, char **argv)
{
	const char *ballast = getenv("BALLAST");

	count = atol(argv[2]);
	state = argv[3];
	// Comes first in the heap, so that a compressed core's first pass skips what follows.
	for (long left = ballast ? atol(ballast) : 0; left > 0; left -= 1 << 16)
		USE(memset(malloc(1 << 16), 1, 1 << 16));
	generate();
	if (strcmp(argv[1], "libgcc") == 0)
		register_libgcc();
	else if (strcmp(argv[1], "llvm") == 0)
		register_llvm();
	else if (strcmp(argv[1], "libunwind-table") == 0)
		register_libunwind(2);
	else if (strcmp(argv[1], "libunwind-names") == 0)
		register_libunwind(0);
	else if (strcmp(argv[1], "gdb") == 0)
		register_gdb(argv[4]);
	enter(code + count / 2 * STRIDE);
	return 0;
}
