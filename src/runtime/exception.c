#include "runtime/exception.h"

#include "base/limits.h"
#include "debuginfo/demangle.h"
#include "runtime/getter.h"
#include "runtime/search.h"

// The program's own thread-local variables lie between the thread pointer and the runtime's.
#define MAX_TLS_SEARCH (128 * KIB)
#define MAX_THROW_SEARCH (4 * KIB)
// Classes visited in one hierarchy, and holders of one exception.
#define MAX_BASE_CLASSES 64
#define MAX_EXCEPTION_HOLDERS 4096

// Where PowerPC's thread pointer lies past the start of the TLS. The others have no such bias.
#define LARGEST_TLS_BIAS 0x7000

// The last byte of an exception class tells a thrown object from a reference to one, which
// std::rethrow_exception() throws.
#define CLASS_GNU 0x474e5543432b2b00  // "GNUCC++"
#define CLASS_LLVM 0x434c4e47432b2b00 // "CLNGC++"
#define CLASS_DEPENDENT 1

#define BASE_IS_VIRTUAL 1
#define VTABLE_WHAT 2 // after the two destructors of std::exception

// A __cxa_exception, which ends in the unwind header and is followed by the thrown object. Fields
// are given in bytes before the unwind header.
struct layout {
	uint64_t class;
	uint8_t word_size;
	bool class_is_text; // the ARM EHABI stores it as characters
	uint8_t start;	    // where the runtime's pointers point
	uint8_t type;
	uint8_t holders;
	uint8_t primary; // in a dependent exception, the object that it refers to
	uint8_t header_size;
};

static const struct layout layouts[] = {
	{ CLASS_GNU, 8, .start = 80, .type = 80, .holders = 96, .primary = 80, .header_size = 32 },
	{ CLASS_LLVM, 8, .start = 96, .type = 80, .holders = 88, .primary = 88, .header_size = 32 },
	{ CLASS_GNU, 4, .start = 48, .type = 48, .holders = 64, .primary = 48, .header_size = 32 },
	{ CLASS_LLVM, 4, .start = 48, .type = 48, .holders = 4, .primary = 4, .header_size = 32 },
	{ CLASS_GNU, 4, .class_is_text = true, .start = 32, .type = 32, .holders = 40,
	  .primary = 32, .header_size = 88 },
};

// In words from the type.
enum {
	FIELD_TERMINATE_HANDLER = 3,
	FIELD_HANDLER_COUNT = 5
};

// As it is mangled. GCC marks a type that is local to one file with a star.
static const char *type_name(struct process *process, uint64_t type)
{
	const char *name =
		process_read_string(process, word_at(process, type, 1), LIMIT_NAME_LENGTH);

	return name ? name + (name[0] == '*') : "";
}

// The address of the base class `wanted` in an object of `type`, or 0.
// NOLINTNEXTLINE(misc-no-recursion): `budget` bounds it.
static uint64_t search_bases(struct process *process, uint64_t type, uint64_t object,
			     const char *wanted, int *budget)
{
	if (--*budget < 0)
		return 0;
	if (!strcmp(type_name(process, type), wanted))
		return object;

	// A type_info's own class, which its vtable names, tells how its bases are listed.
	const char *kind = type_name(process, word_at(process, word_at(process, type, 0), -1));

	if (strstr(kind, "__si_class_type_info"))
		return search_bases(process, word_at(process, type, 2), object, wanted, budget);
	if (!strstr(kind, "__vmi_class_type_info"))
		return 0;

	const struct arch *arch = process->arch;
	uint64_t bases = type + 2 * arch->format.word_size + 8;
	uint32_t count = MIN(u32_at(process, bases - 4), MAX_BASE_CLASSES);
	uint64_t found = 0;

	for (int i = 0; i < (int)count && !found; i++) {
		uint64_t flags = word_at(process, bases, 2 * i + 1);
		uint64_t offset = (uint64_t)(sign_extend(flags, 8U * arch->format.word_size) >> 8);

		// For a virtual base, that is where the vtable keeps the offset.
		if (flags & BASE_IS_VIRTUAL)
			offset = word_at(process, word_at(process, object, 0) + offset, 0);
		found = search_bases(process, word_at(process, bases, 2 * i),
				     arch_wrap(arch, object + offset), wanted, budget);
	}
	return found;
}

static uint64_t find_base(struct process *process, uint64_t type, uint64_t object,
			  const char *wanted)
{
	return search_bases(process, type, object, wanted, &(int){ MAX_BASE_CLASSES });
}

// The address of the text, or 0.
static uint64_t find_text(struct process *process, uint64_t type, uint64_t object)
{
	const char *name = type_name(process, type);

	if (!strcmp(name, "PKc") ||
	    !strcmp(name, "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"))
		return word_at(process, object, 0);

	uint64_t base = find_base(process, type, object, "St9exception");
	uint64_t text;

	if (base && getter_result(process, word_at(process, word_at(process, base, 0), VTABLE_WHAT),
				  base, &text))
		return text;
	base = find_base(process, type, object, "St13runtime_error")
		       ?: find_base(process, type, object, "St11logic_error");
	return base ? word_at(process, base, 1) : 0;
}

// NULL if it only repeats the type, as that of std::bad_alloc does.
static const char *thrown_text(struct process *process, uint64_t type, uint64_t object,
			       const char *name)
{
	const char *text = process_read_string(process, find_text(process, type, object),
					       LIMIT_MESSAGE_LENGTH);

	return text && strcmp(text, name) != 0 && strcmp(text, "std::exception") != 0 ? text : NULL;
}

static bool read_exception(struct process *process, const struct layout *layout, uint64_t header,
			   struct exception *ret)
{
	struct byte_format format = process->arch->format;
	uint64_t class;

	if (layout->word_size != format.word_size || !core_segment_at(process->core, header) ||
	    !process_read_uint(process, header, 8, &class))
		return false;
	if (layout->class_is_text && !format.big_endian)
		class = __builtin_bswap64(class);
	if ((class & ~(uint64_t)CLASS_DEPENDENT) != layout->class)
		return false;

	uint64_t fields = header - layout->type;
	uint64_t object = class & CLASS_DEPENDENT ? word_at(process, header - layout->primary, 0)
						  : header + layout->header_size;
	uint64_t primary = object - layout->header_size;
	uint64_t type = word_at(process, primary - layout->type, 0);
	uint64_t holders = layout->class == CLASS_GNU
				   ? u32_at(process, primary - layout->holders)
				   : word_at(process, primary - layout->holders, 0);

	// One that was freed keeps its class, but not its count of holders.
	if (holders == 0 || holders > MAX_EXCEPTION_HOLDERS ||
	    u32_at(process, fields + FIELD_HANDLER_COUNT * format.word_size) == 0)
		return false;

	const char *name = demangle_type(&process->arena, type_name(process, type));

	if (!name)
		return false;
	*ret = (struct exception){
		.type = name,
		.text = thrown_text(process, type, object, name),
		.terminate_handler = word_at(process, fields, FIELD_TERMINATE_HANDLER),
	};
	return true;
}

// Whether the word at `addr` is a __cxa_eh_globals that lists a caught exception.
static bool read_globals(struct process *process, uint64_t addr, bool is_thorough,
			 struct exception *ret)
{
	uint64_t caught = word_at(process, addr, 0);

	if (!caught || caught % 8 || !(is_thorough || core_is_at_hand(process->core, caught)) ||
	    u32_at(process, addr + process->arch->format.word_size) > MAX_EXCEPTION_HOLDERS)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (read_exception(process, &layouts[i], caught + layouts[i].start, ret))
			return true;
	}
	return false;
}

bool exception_of_thread(struct process *process, uint64_t thread_pointer, uint64_t stack_end,
			 bool is_thorough, struct exception *ret)
{
	const struct core_segment *segment =
		core_segment_at(process->core, thread_pointer)
			?: core_segment_at(process->core, thread_pointer - LARGEST_TLS_BIAS);

	if (!segment || !(is_thorough || core_is_at_hand(process->core, thread_pointer)))
		return false;

	// A thread's stack lies just below its TLS, and is full of stale pointers.
	struct range tls = segment->range;

	if (range_holds(tls, stack_end) && stack_end < thread_pointer)
		tls.start = stack_end;
	// Some architectures keep the TLS below the thread pointer, others above.
	for (uint64_t away = 0; away < MAX_TLS_SEARCH; away += process->arch->format.word_size) {
		uint64_t below = thread_pointer - away;
		uint64_t above = thread_pointer + away;

		if ((range_holds(tls, below) && read_globals(process, below, is_thorough, ret)) ||
		    (range_holds(tls, above) && read_globals(process, above, is_thorough, ret)))
			return true;
	}
	return false;
}

bool exception_in_frames(struct process *process, struct range frames, struct exception *ret)
{
	uint64_t word_size = process->arch->format.word_size;

	// Outermost first: the nearer to the throw, the less likely a word is to be stale.
	for (uint64_t away = word_size; away <= MIN(range_size(frames), MAX_THROW_SEARCH);
	     away += word_size) {
		uint64_t value = word_at(process, frames.end - away, 0);

		for (size_t i = 0; value && i < ARRAY_SIZE(layouts); i++) {
			const struct layout *layout = &layouts[i];

			if (read_exception(process, layout, value, ret) ||
			    read_exception(process, layout, value + layout->start, ret) ||
			    read_exception(process, layout, value - layout->header_size, ret))
				return true;
		}
	}
	return false;
}
