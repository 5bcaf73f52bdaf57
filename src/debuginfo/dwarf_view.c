#include "debuginfo/dwarf_view.h"

#include <assert.h>

#define MAX_SECTIONS 14

// An ELF file in which each section is one byte, until its descriptor is pointed elsewhere.
struct shell {
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;
	union {
		Elf32_Shdr narrow[MAX_SECTIONS + 2];
		Elf64_Shdr wide[MAX_SECTIONS + 2];
	} sections;
	char names[24 * (MAX_SECTIONS + 2)];
};

struct dwarf_view {
	struct shell shell;
	Elf *elf;
	Dwarf *dwarf;
};

static void put(void *field, size_t size, uint64_t value, struct byte_format format)
{
	for (size_t i = 0; i < size; i++, value >>= 8)
		((uint8_t *)field)[format.big_endian ? size - 1 - i : i] = (uint8_t)value;
}

// Sets a field in whichever class the format has.
#define PUT(format, both, field, value) \
	((format).word_size == 8 \
		 ? put(&(both).wide field, sizeof((both).wide field), value, format) \
		 : put(&(both).narrow field, sizeof((both).narrow field), value, format))

static void put_header(struct shell *shell, const struct elf_file *like, size_t section_count)
{
	struct byte_format format = like->format;

	memcpy(&shell->header, like->bytes.data, EI_NIDENT);
	PUT(format, shell->header, .e_type, ET_DYN);
	PUT(format, shell->header, .e_machine, like->machine);
	PUT(format, shell->header, .e_version, EV_CURRENT);
	PUT(format, shell->header, .e_shoff, offsetof(struct shell, sections));
	PUT(format, shell->header, .e_shentsize,
	    format.word_size == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
	PUT(format, shell->header, .e_shnum, section_count);
	PUT(format, shell->header, .e_shstrndx, 1);
}

static void put_section(struct shell *shell, struct byte_format format, size_t index, size_t name,
			uint32_t type, size_t size)
{
	PUT(format, shell->sections, [index].sh_name, name);
	PUT(format, shell->sections, [index].sh_type, type);
	PUT(format, shell->sections, [index].sh_offset, offsetof(struct shell, names));
	PUT(format, shell->sections, [index].sh_size, size);
}

static void point_at(Elf_Data *data, struct bytes bytes)
{
	if (data) {
		data->d_buf = (void *)bytes.data;
		data->d_size = bytes.size;
	}
}

struct dwarf_view *dwarf_view_open(const struct elf_file *like, const struct view_section *sections,
				   size_t count)
{
	struct dwarf_view *view = NEW(struct dwarf_view);
	struct shell *shell = &view->shell;
	char *name = shell->names + 1;

	assert(count <= MAX_SECTIONS);
	put_header(shell, like, count + 2);
	put_section(shell, like->format, 1, 0, SHT_STRTAB, sizeof(shell->names));
	for (size_t i = 0; i < count; i++) {
		put_section(shell, like->format, i + 2, (size_t)(name - shell->names), SHT_PROGBITS,
			    1);
		name = stpcpy(name, sections[i].name) + 1;
	}
	view->elf = must_allocate(elf_memory((char *)shell, sizeof(*shell)));
	for (size_t i = 0; i < count; i++) {
		Elf_Scn *section = elf_getscn(view->elf, i + 2);

		// libdw 0.188 asks for the first, and 0.194 for the second.
		point_at(elf_getdata(section, NULL), sections[i].bytes);
		point_at(elf_rawdata(section, NULL), sections[i].bytes);
	}
	view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
	if (view->dwarf)
		return view;
	dwarf_view_close(view);
	return NULL;
}

void dwarf_view_close(struct dwarf_view *view)
{
	if (!view)
		return;
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	free(view);
}

Dwarf *dwarf_view_handle(const struct dwarf_view *view)
{
	return view ? view->dwarf : NULL;
}
