#include "runtime/messages.h"

#include "base/limits.h"
#include "runtime/search.h"

// libc is linked last, so its variables lie at the end of a static program's data.
#define LIMIT_DATA_SEARCH (256 * KIB)
// Sanitizers have large frames; those of a panic are far smaller.
#define LIMIT_FRAME_SEARCH (64 * KIB)

#define GO_KIND_MASK 31
#define GO_KIND_STRING 24

static const char *search_frames(struct process *process, struct range frames, text_probe *probe)
{
	if (frames.end > frames.start && range_size(frames) > LIMIT_FRAME_SEARCH)
		frames.end = frames.start + LIMIT_FRAME_SEARCH;
	return search_words(process, frames, probe);
}

// glibc's struct abort_msg_s has a mapping to itself, and starts with that mapping's size.
static const char *probe_abort_message(struct process *process, UNUSED uint64_t addr,
				       uint64_t value)
{
	if (value % SMALLEST_PAGE || !core_segment_at(process->core, value) ||
	    core_mapping_at(process->core, value))
		return NULL;

	uint32_t size = u32_at(process, value);

	if (size == 0 || size % SMALLEST_PAGE || size > MIB)
		return NULL;

	const char *text = process_read_string(process, value + 4, LIMIT_MESSAGE_LENGTH);
	size_t length = text ? strlen(text) : 0;
	bool is_line = length > 1 && (text[length - 1] == '\n' || length == LIMIT_MESSAGE_LENGTH);

	return is_line ? text : NULL;
}

static const char *search_abort_message(struct process *process, const struct module *libc)
{
	const struct core *core = process->core;
	uint64_t start = libc->range.end - MIN(range_size(libc->range), LIMIT_DATA_SEARCH);
	size_t first = RANGE_RANK(core->segments.items, core->segments.count, start);
	const char *text = NULL;

	for (size_t i = first ? first - 1 : 0; i < core->segments.count && !text; i++) {
		struct range range = core->segments.items[i].range;

		// The zero-filled data may be a mapping of its own, just after the module.
		if (range.start > libc->range.end)
			break;
		if (!(core->segments.items[i].flags & PF_W))
			continue;
		range.start = MAX(range.start, start);
		range.end = MIN(range.end, libc->range.end + LIMIT_DATA_SEARCH);
		text = search_words(process, range, probe_abort_message);
	}
	return text;
}

const char *abort_message(struct process *process, struct module *libc)
{
	struct image *image = module_image(process, libc);
	struct symbol symbol;

	if (!image || !image_symbol_named(image, "__abort_msg", false, &symbol))
		return search_abort_message(process, libc);

	uint64_t message = word_at(process, symbol.range.start + libc->bias, 0);

	return message ? process_read_string(process, message + 4, LIMIT_MESSAGE_LENGTH) : NULL;
}

// AddressSanitizer dies while it holds a copy of its report, which starts with a rule.
static const char *probe_sanitizer_report(struct process *process, UNUSED uint64_t addr,
					  uint64_t value)
{
	if (value % SMALLEST_PAGE || !core_segment_at(process->core, value))
		return NULL;

	const char *report = process_read_string(process, value, LIMIT_MESSAGE_LENGTH);
	const char *line = report ? strstr(report, "==ERROR: ") : NULL;

	if (!line)
		return NULL;
	line += strlen("==ERROR: ");

	char *message = arena_strndup(&process->arena, line, strcspn(line, "\n\033"));
	char *registers = strstr(message, " at pc ") ?: strstr(message, " (pc ");

	if (registers)
		*registers = '\0';
	return strstr(message, "Sanitizer: ") ? message : NULL;
}

static const char *probe_report_at_hand(struct process *process, uint64_t addr, uint64_t value)
{
	return core_is_at_hand(process->core, value) ? probe_sanitizer_report(process, addr, value)
						     : NULL;
}

const char *sanitizer_message(struct process *process, struct range frames, bool is_thorough)
{
	return search_frames(process, frames,
			     is_thorough ? probe_sanitizer_report : probe_report_at_hand);
}

// A pointer and a length, as both Rust and Go keep a string, whose text is a constant.
static const char *probe_literal(struct process *process, uint64_t addr, uint64_t value)
{
	uint64_t length = word_at(process, addr, 1);

	if (!process_module_at(process, value) || length > LIMIT_MESSAGE_LENGTH)
		return NULL;
	return counted_text(process, value, length);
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
		return counted_text(process, value, after);
	return last <= after && after < MIB ? counted_text(process, value, last) : NULL;
}

// The frame holds the payload: a String that the panic hook had formatted, or else a literal.
const char *rust_panic_message(struct process *process, struct range frame)
{
	return search_frames(process, frame, probe_rust_string)
		       ?: search_frames(process, frame, probe_literal);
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
