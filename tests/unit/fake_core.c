#include "fake_core.h"

#include <elf.h>
#include <sys/mman.h>

#include "unit.h"

static void put(struct fake_bytes *out, struct byte_format format, size_t size, uint64_t value)
{
	uint8_t bytes[8];

	store_uint(bytes, size, format, value);
	for (size_t i = 0; i < size; i++)
		vec_push(&out->data, bytes[i]);
}

static void put_bytes(struct fake_bytes *out, struct bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		vec_push(&out->data, bytes.data[i]);
}

static void pad_to(struct fake_bytes *out, size_t size)
{
	while (out->data.count < size)
		vec_push(&out->data, 0);
}

void fake_core_deinit(struct fake_core *fake)
{
	vec_deinit(&fake->notes.data);
	vec_deinit(&fake->segments);
}

void fake_core_note(struct fake_core *fake, const char *owner, uint32_t type, struct bytes body)
{
	struct fake_bytes *out = &fake->notes;

	put(out, fake->arch->format, 4, strlen(owner) + 1);
	put(out, fake->arch->format, 4, body.size);
	put(out, fake->arch->format, 4, type);
	put_bytes(out, (struct bytes){ (const uint8_t *)owner, strlen(owner) + 1 });
	pad_to(out, roundup(out->data.count, 4));
	put_bytes(out, body);
	pad_to(out, roundup(out->data.count, 4));
}

static void finish_note(struct fake_core *fake, uint32_t type, struct fake_bytes *body)
{
	bool is_standard = type <= NT_AUXV || type == NT_SIGINFO || type == NT_FILE;

	fake_core_note(fake, is_standard ? "CORE" : "LINUX", type, fake_view(body));
	vec_deinit(&body->data);
}

void fake_core_words(struct fake_core *fake, uint32_t type, const uint64_t *words, size_t count)
{
	struct fake_bytes body = { 0 };

	for (size_t i = 0; i < count; i++)
		put(&body, fake->arch->format, fake->arch->format.word_size, words[i]);
	finish_note(fake, type, &body);
}

void fake_core_thread(struct fake_core *fake, int tid, int signal, uint64_t pc, uint64_t sp)
{
	const struct arch *arch = fake->arch;
	bool is_wide = arch->format.word_size == 8;
	struct fake_bytes body = { 0 };

	pad_to(&body, 12);
	put(&body, arch->format, 2, signal);
	pad_to(&body, is_wide ? 32 : 24);
	put(&body, arch->format, 4, tid);
	pad_to(&body, is_wide ? 112 : 72);
	for (size_t i = 0; i < arch->prstatus.count; i++) {
		int slot = arch->prstatus.fields[i].slot;

		put(&body, arch->format, arch->format.word_size,
		    slot == REG_PC     ? pc
		    : slot == arch->sp ? sp
				       : 0);
	}
	finish_note(fake, NT_PRSTATUS, &body);
}

void fake_core_siginfo(struct fake_core *fake, int signal, uint64_t address)
{
	struct byte_format format = fake->arch->format;
	struct fake_bytes body = { 0 };

	put(&body, format, 4, signal);
	pad_to(&body, format.word_size == 8 ? 16 : 12);
	put(&body, format, format.word_size, address);
	pad_to(&body, SIGINFO_SIZE);
	finish_note(fake, NT_SIGINFO, &body);
}

static void put_program_header(struct fake_bytes *out, struct byte_format format, uint32_t type,
			       uint64_t offset, const struct fake_segment *segment)
{
	uint64_t words[] = { offset, segment->addr, 0, segment->contents.size, segment->size };

	put(out, format, 4, type);
	if (format.word_size == 8)
		put(out, format, 4, segment->flags);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		put(out, format, format.word_size, words[i]);
	if (format.word_size == 4)
		put(out, format, 4, segment->flags);
	put(out, format, format.word_size, 0);
}

static void put_elf_header(struct fake_bytes *out, const struct arch *arch, size_t count,
			   uint64_t section_offset)
{
	struct byte_format format = arch->format;
	bool is_wide = format.word_size == 8;

	put_bytes(out, BYTES(ELFMAG));
	put(out, format, 1, is_wide ? ELFCLASS64 : ELFCLASS32);
	put(out, format, 1, format.big_endian ? ELFDATA2MSB : ELFDATA2LSB);
	pad_to(out, EI_NIDENT);
	put(out, format, 2, ET_CORE);
	put(out, format, 2, arch->machine);
	pad_to(out, 24 + format.word_size);
	put(out, format, format.word_size, sizeof(Elf64_Ehdr));
	put(out, format, format.word_size, section_offset);
	pad_to(out, out->data.count + 6);
	put(out, format, 2, is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
	put(out, format, 2, MIN(count, PN_XNUM));
	pad_to(out, sizeof(Elf64_Ehdr));
}

struct fake_bytes fake_core_write(const struct fake_core *fake)
{
	struct byte_format format = fake->arch->format;
	bool is_wide = format.word_size == 8;
	struct bytes notes = fake_view(&fake->notes);
	size_t count = fake->segments.count + 1, memory_size = 0;
	size_t start =
		sizeof(Elf64_Ehdr) + count * (is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
	size_t memory = fake->notes_come_last ? start : roundup(start + notes.size, 4096);
	struct fake_bytes out = { 0 };

	for (size_t i = 0; i < fake->segments.count; i++)
		memory_size += fake->segments.items[i].contents.size;

	size_t end = memory + memory_size + (fake->notes_come_last ? notes.size : 0);

	put_elf_header(&out, fake->arch, count, count >= PN_XNUM ? end : 0);
	put_program_header(&out, format, PT_NOTE,
			   fake->notes_come_last ? memory + memory_size : start,
			   &(struct fake_segment){ .contents = notes });
	for (size_t i = 0, offset = memory; i < fake->segments.count; i++) {
		put_program_header(&out, format, PT_LOAD, offset, &fake->segments.items[i]);
		offset += fake->segments.items[i].contents.size;
	}
	if (!fake->notes_come_last)
		put_bytes(&out, notes);
	pad_to(&out, memory);
	for (size_t i = 0; i < fake->segments.count; i++)
		put_bytes(&out, fake->segments.items[i].contents);
	if (fake->notes_come_last)
		put_bytes(&out, notes);
	if (count >= PN_XNUM) {
		pad_to(&out, end + (is_wide ? offsetof(Elf64_Shdr, sh_info)
					    : offsetof(Elf32_Shdr, sh_info)));
		put(&out, format, 4, count);
		pad_to(&out, end + (is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)));
	}
	return out;
}

int fake_file(struct bytes contents)
{
	int fd = memfd_create("fake", 0);

	assert_true(fd >= 0);
	assert_int_equal(write(fd, contents.data, contents.size), contents.size);
	return fd;
}
