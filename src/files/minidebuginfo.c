#include "files/minidebuginfo.h"

#include <lzma.h>

#include "base/limits.h"

struct elf_file *minidebuginfo_open(const struct elf_file *binary)
{
	CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	AUTO_FREE uint8_t *out = NULL;
	struct elf_section section;

	if (!elf_file_section(binary, ".gnu_debugdata", &section))
		return NULL;

	lzma_ret result = lzma_stream_decoder(&stream, LIMIT_MINIDEBUGINFO_SIZE, 0);

	stream.next_in = section.bytes.data;
	stream.avail_in = section.bytes.size;
	for (size_t room = 64 * KIB; result == LZMA_OK && room <= LIMIT_MINIDEBUGINFO_SIZE;
	     room *= 2) {
		out = must_allocate(realloc(out, room));
		stream.next_out = out + stream.total_out;
		stream.avail_out = room - (size_t)stream.total_out;
		result = lzma_code(&stream, LZMA_FINISH);
	}
	if (result != LZMA_STREAM_END)
		return NULL;
	return elf_file_from_memory((struct bytes){ out, (size_t)stream.total_out });
}
