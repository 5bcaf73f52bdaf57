#include "runtime/panics.h"

#include <inttypes.h>
#include <utf8proc.h>

#include "base/limits.h"
#include "runtime/search.h"

#define MAX_HOOK_FRAME KIB // ten times what it is in any release

#define GO_KIND_MASK 31
#define GO_KIND_STRING 24

// Whether bytes that were found by their shape alone read as a message.
static bool is_prose(const char *text)
{
	size_t left = strlen(text);
	// The limit on its length may have cut a character.
	size_t spare = left == LIMIT_MESSAGE_LENGTH ? 3 : 0;

	while (left > spare) {
		utf8proc_int32_t code;
		utf8proc_ssize_t size =
			utf8proc_iterate((const uint8_t *)text, (ssize_t)left, &code);

		if (size < 0 || (code < ' ' && !strchr("\t\n\r\033", code)))
			return false;
		text += size;
		left -= (size_t)size;
	}
	return true;
}

static const char *counted_prose(struct process *process, uint64_t addr, uint64_t length)
{
	const char *text = counted_text(process, addr, length);

	return text && is_prose(text) ? text : NULL;
}

// A pointer and a length, as both Rust and Go keep a string, whose text is a constant.
static const char *probe_literal(struct process *process, uint64_t addr, uint64_t value)
{
	uint64_t length = word_at(process, addr, 1);

	if (!process_module_at(process, value) || length > LIMIT_MESSAGE_LENGTH)
		return NULL;
	return counted_prose(process, value, length);
}

// The compiler orders the fields of a String: the capacity comes first, or in old releases second.
static const char *probe_rust_string(struct process *process, uint64_t addr, uint64_t value)
{
	uint64_t before = word_at(process, addr, -1);
	uint64_t after = word_at(process, addr, 1);
	uint64_t last = word_at(process, addr, 2);

	if (process_module_at(process, value) || !core_segment_at(process->core, value))
		return NULL;
	if (after <= before && before < MIB)
		return counted_prose(process, value, after);
	return last <= after && after < MIB ? counted_prose(process, value, last) : NULL;
}

const char *rust_formatted_message(struct process *process, struct range frame)
{
	return search_frames(process, frame, probe_rust_string);
}

const char *rust_literal_message(struct process *process, struct range frame)
{
	return search_frames(process, frame, probe_literal);
}

// A core::panic::Location is a constant: the file's name, then the line and the column.
static const char *rust_location(struct process *process, uint64_t addr)
{
	if (!process_module_at(process, addr))
		return NULL;

	const char *file = probe_literal(process, addr, word_at(process, addr, 0));
	const char *extension = file ? strrchr(file, '.') : NULL;
	uint32_t line = u32_at(process, addr + 2 * process->arch->format.word_size);

	if (!extension || strcmp(extension, ".rs") != 0 || !line)
		return NULL;
	return arena_printf(&process->arena, "%s:%" PRIu32, basename(file), line);
}

// A PanicHookInfo starts with the payload, its vtable and the location; before 1.81 a message comes
// between the last two. What an earlier panic left on the stack does not point into the caller's
// frame.
const char *rust_panic_place(struct process *process, struct range frame, struct range caller)
{
	if (range_size(frame) > MAX_HOOK_FRAME)
		return NULL;
	for (uint64_t addr = frame.start; addr < frame.end;
	     addr += process->arch->format.word_size) {
		uint64_t payload = word_at(process, addr, 0);
		uint64_t vtable = word_at(process, addr, 1);

		if (!range_holds(caller, payload) || !process_module_at(process, vtable) ||
		    word_at(process, vtable, 1) > caller.end - payload)
			continue;

		const char *place = rust_location(process, word_at(process, addr, 2))
					    ?: rust_location(process, word_at(process, addr, 3));

		if (place)
			return place;
	}
	return NULL;
}

// An interface value: a type, whose size and kind say "string", and a pointer to the string.
static const char *go_string_value(struct process *process, uint64_t addr)
{
	uint64_t string_size = 2 * process->arch->format.word_size;
	uint64_t type = word_at(process, addr, 0);
	uint64_t string = word_at(process, addr, 1);
	uint64_t kind;

	if (!process_module_at(process, type) || word_at(process, type, 0) != string_size ||
	    !process_read_uint(process, type + string_size + 7, 1, &kind) ||
	    (kind & GO_KIND_MASK) != GO_KIND_STRING)
		return NULL;
	return counted_text(process, word_at(process, string, 0), word_at(process, string, 1));
}

// fatalpanic points to the _panic in gopanic's frame. Its argument, the second field or the first,
// has by then been replaced with its text if it was an error or a Stringer.
static const char *probe_go_panic(struct process *process, uint64_t addr, uint64_t value)
{
	if (value <= addr || value - addr > KIB)
		return NULL;
	return go_string_value(process, value + process->arch->format.word_size)
		       ?: go_string_value(process, value);
}

const char *go_panic_message(struct process *process, struct range frames)
{
	return search_frames(process, frames, probe_go_panic);
}

const char *go_fatal_message(struct process *process, struct range frame)
{
	return search_frames(process, frame, probe_literal);
}
