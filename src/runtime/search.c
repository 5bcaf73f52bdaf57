#include "runtime/search.h"

#include "base/limits.h"

// Sanitizers have large frames; those of a panic are far smaller.
#define MAX_FRAME_SEARCH (64 * KIB)

const char *search_words(struct process *process, struct range range, text_probe *probe,
			 uint64_t *ret_addr)
{
	struct byte_format format = process->arch->format;
	uint64_t addr = roundup(range.start, (uint64_t)format.word_size);

	while (addr < range.end) {
		struct bytes view =
			bytes_slice(core_view(process->core, addr), 0, range.end - addr);
		struct cursor in = cursor_over(view, format);

		if (view.size < format.word_size)
			break;
		for (; cursor_left(&in) >= format.word_size; addr += format.word_size) {
			uint64_t value = cursor_word(&in);
			const char *text = value ? probe(process, addr, value) : NULL;

			if (text) {
				*ret_addr = addr;
				return text;
			}
		}
	}
	return NULL;
}

uint64_t word_at(struct process *process, uint64_t addr, int index)
{
	int64_t offset = (int64_t)index * process->arch->format.word_size;
	uint64_t value;

	return process_read_word(process, addr + (uint64_t)offset, &value) ? value : 0;
}

uint32_t u32_at(struct process *process, uint64_t addr)
{
	uint64_t value;

	return process_read_uint(process, addr, 4, &value) ? (uint32_t)value : 0;
}

const char *counted_text(struct process *process, uint64_t addr, uint64_t length)
{
	if (length == 0 || length > GIB)
		return NULL;

	size_t kept = (size_t)MIN(length, LIMIT_MESSAGE_LENGTH);
	const char *text = process_read_string(process, addr, kept);

	return text && strlen(text) == kept ? text : NULL;
}

const char *search_frames(struct process *process, struct range frames, text_probe *probe)
{
	uint64_t addr;

	if (frames.end > frames.start && range_size(frames) > MAX_FRAME_SEARCH)
		frames.end = frames.start + MAX_FRAME_SEARCH;
	return search_words(process, frames, probe, &addr);
}
