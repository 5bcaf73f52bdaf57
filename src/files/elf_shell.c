#include "files/elf_shell.h"

#include <assert.h>

// With the null section and the one that holds the names.
#define ALL_SECTIONS (ELF_SHELL_SECTIONS + 2)

// An ELF file in which each section is one byte, until its descriptor is pointed elsewhere.
struct file {
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;
	union {
		Elf32_Shdr narrow[ALL_SECTIONS];
		Elf64_Shdr wide[ALL_SECTIONS];
	} sections;
	char names[24 * ALL_SECTIONS];
};

struct elf_shell {
	struct file file;
	Elf *elf;
};

#define STORE(format, field, value) store_uint((uint8_t *)&(field), sizeof(field), format, value)

// Sets a field in whichever class the format has.
#define PUT(format, both, field, value) \
	((format).word_size == 8 ? STORE(format, (both).wide field, value) \
				 : STORE(format, (both).narrow field, value))

static void put_header(struct file *file, uint16_t machine, struct byte_format format,
		       size_t section_count)
{
	bool is_wide = format.word_size == 8;
	uint8_t ident[EI_NIDENT] = ELFMAG;

	ident[EI_CLASS] = is_wide ? ELFCLASS64 : ELFCLASS32;
	ident[EI_DATA] = format.big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	ident[EI_VERSION] = EV_CURRENT;
	memcpy(&file->header, ident, sizeof(ident));
	PUT(format, file->header, .e_type, ET_DYN);
	PUT(format, file->header, .e_machine, machine);
	PUT(format, file->header, .e_version, EV_CURRENT);
	PUT(format, file->header, .e_shoff, offsetof(struct file, sections));
	PUT(format, file->header, .e_shentsize, is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
	PUT(format, file->header, .e_shnum, section_count);
	PUT(format, file->header, .e_shstrndx, 1);
}

static void put_section(struct file *file, struct byte_format format, size_t index,
			Elf64_Shdr header)
{
	PUT(format, file->sections, [index].sh_name, header.sh_name);
	PUT(format, file->sections, [index].sh_type, header.sh_type);
	PUT(format, file->sections, [index].sh_addr, header.sh_addr);
	PUT(format, file->sections, [index].sh_offset, offsetof(struct file, names));
	PUT(format, file->sections, [index].sh_size, header.sh_size);
}

static void point_at(Elf_Data *data, struct bytes bytes)
{
	if (data) {
		data->d_buf = (void *)bytes.data;
		data->d_size = bytes.size;
	}
}

struct elf_shell *elf_shell_open(uint16_t machine, struct byte_format format,
				 const struct shell_section *sections, size_t count)
{
	struct elf_shell *shell = NEW(struct elf_shell);
	struct file *file = &shell->file;
	char *name = file->names + 1;

	assert(count <= ELF_SHELL_SECTIONS);
	put_header(file, machine, format, count + 2);
	put_section(file, format, 1,
		    (Elf64_Shdr){ .sh_type = SHT_STRTAB, .sh_size = sizeof(file->names) });
	for (size_t i = 0; i < count; i++) {
		put_section(file, format, i + 2,
			    (Elf64_Shdr){ .sh_name = (uint32_t)(name - file->names),
					  .sh_type = SHT_PROGBITS,
					  .sh_addr = sections[i].vaddr,
					  .sh_size = 1 });
		name = stpcpy(name, sections[i].name) + 1;
	}
	elf_version(EV_CURRENT);
	shell->elf = must_allocate(elf_memory((char *)file, sizeof(*file)));
	for (size_t i = 0; i < count; i++) {
		Elf_Scn *section = elf_getscn(shell->elf, i + 2);

		// Which of the two libdw asks for depends on the section and on its version.
		point_at(elf_getdata(section, NULL), sections[i].bytes);
		point_at(elf_rawdata(section, NULL), sections[i].bytes);
	}
	return shell;
}

void elf_shell_close(struct elf_shell *shell)
{
	if (shell)
		elf_end(shell->elf);
	free(shell);
}

Elf *elf_shell_handle(const struct elf_shell *shell)
{
	return shell->elf;
}
