#include "report/signature/frame_names.h"

#include <ctype.h>

#include "runtime/waits.h"

static const char libc_files[] = "libc.so* libc-2.* ld-musl-* libc.musl-*";
static const char runtime_files[] =
	"ld-linux* ld-2.* ld.so* ld64.so* [vdso] libpthread.so* libpthread-2.* libm.so* libm-2.* "
	"libdl.so* libdl-2.* librt.so* librt-2.* libgcc_s.so* libstdc++.so* libc++.so* "
	"libc++abi.so* libunwind.so* libasan.so* libubsan.so* libtsan.so* liblsan.so* libclang_rt.* libstd-* libffi.so*";

// What runtimes link into any module, or what stands in for the C library's own.
static const char runtime_functions[] =
	"std::* __gnu_cxx::* __cxxabiv1::* __cxa_* __gxx_personality* _Unwind_* __clang_call_* "
	"__stack_chk_fail* __x86.get_pc_thunk* __aeabi_* __gthread_* __libcpp_* _start *@plt "
	"__asan* __ubsan* __tsan* __msan* __lsan* __hwasan* __sanitizer* __interceptor_* "
	"___interceptor_* asan_thread_start* runtime.* runtime/* sync.* internal/* gosave_systemstack* "
	"__rust* rust_panic* rust_begin_unwind panic_abort::* panic_unwind::* "
	"abort raise malloc calloc realloc free cfree memcpy memmove memset memcmp bcmp memchr "
	"strlen strnlen strcpy stpcpy strncpy strcat strcmp strncmp strchr strrchr strdup";
// What the C library and the compiler inline into optimised code, under names that are not
// reserved.
static const char runtime_sources[] =
	"*/bits/* */include/stdlib.h */include/stdio.h *intrin.h */compiler-rt/* */libsanitizer/*";
static const char rust_library[] = "core::* alloc::* <core::* <alloc::* <std::*";

// In a static program. The C library's internal names are reserved ones, but for these.
static const char libc_functions[] =
	"__* _IO_* _int_* _dl_* _mid_memalign pthread_* sem_* futex_* start_thread start clone "
	"clone3 libc_start_main_stage2 malloc_* munmap_chunk mremap_chunk sysmalloc unlink_chunk* "
	"tcache_* get_meta* alloc_slot gsignal kill tgkill pause sleep usleep nanosleep "
	"clock_nanosleep read write poll select syscall exit qsort qsort_r msort_with_tmp* printf "
	"fprintf sprintf snprintf vfprintf vsnprintf printf_core puts fputs fwrite fread fclose";

static const char clone_suffixes[] =
	".cold .cold.* .part.* .isra.* .constprop.* .lto_priv.* .llvm.* "
	".localalias* .__uniq.* .specialized.* .abi0";

static bool pattern_matches(const char *text, const char *pattern, size_t size)
{
	bool any_start = pattern[0] == '*';
	bool any_end = size > 1 && pattern[size - 1] == '*';

	pattern += any_start;
	size -= (size_t)any_start + any_end;
	if (!any_start)
		return text[0] == pattern[0] && !strncmp(text, pattern, size) &&
		       (any_end || !text[size]);

	size_t length = strlen(text);

	if (any_end)
		return memmem(text, length, pattern, size);
	return length >= size && !memcmp(text + length - size, pattern, size);
}

bool name_matches(const char *text, const char *patterns)
{
	while (text && *patterns) {
		size_t size = (size_t)(strchrnul(patterns, ' ') - patterns);

		if (pattern_matches(text, patterns, size))
			return true;
		patterns += size + (patterns[size] != '\0');
	}
	return false;
}

// What follows the bracket that closes the one at `text`.
static const char *skip_brackets(const char *text)
{
	int depth = 0;

	do {
		if (strchr("<([{", *text))
			depth++;
		else if (strchr(">)]}", *text) && !(*text == '>' && text[-1] == '-'))
			depth--;
	} while (*++text && depth > 0);
	return text;
}

// The length of the start of `text` that is kept as it is, though it holds brackets.
static size_t verbatim_length(const char *text, bool starts_word)
{
	if (has_prefix(text, "(anonymous namespace)") || has_prefix(text, ".(*"))
		return (size_t)(skip_brackets(strchr(text, '(')) - text);
	if (!starts_word || !has_prefix(text, "operator"))
		return 0;

	size_t length = strlen("operator");

	return length + (has_prefix(text + length, "()") ? 2 : strspn(text + length, "<>=-[]"));
}

// GCC and Clang each have a way to name a lambda and the functions that call it.
static const char *skip_lambda(const char *text)
{
	static const char *const callers[] = { "::operator()", "::_FUN", "::__invoke" };

	if (has_prefix(text, "$_"))
		text += 2 + strspn(text + 2, "0123456789");
	else if (name_matches(text, "{lambda* {closure* {{closure*"))
		text = skip_brackets(text);
	else
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
		if (has_prefix(text, callers[i]))
			text += strlen(callers[i]);
	}
	return text;
}

const char *name_normalize(struct arena *arena, const char *name)
{
	// "$_" is the shortest text that grows.
	char *normal = arena_alloc(arena, 4 * strlen(name) + 1, 1);
	char *out = normal;

	for (const char *in = name; *in && !(*in == '.' && name_matches(in, clone_suffixes));) {
		bool starts_word = in == name || !(isalnum((unsigned char)in[-1]) || in[-1] == '_');
		size_t verbatim = verbatim_length(in, starts_word);
		const char *after_lambda = starts_word ? skip_lambda(in) : NULL;

		if (verbatim) {
			out = mempcpy(out, in, verbatim);
			in += verbatim;
		} else if (after_lambda) {
			out = stpcpy(out, "{lambda}");
			in = after_lambda;
		} else if (in > name &&
			   (strchr("<([", *in) || has_prefix(in, "::<") || has_prefix(in, " <"))) {
			in = skip_brackets(in + strspn(in, ": "));
			in += has_prefix(in, " const::") ? strlen(" const") : 0;
		} else if (starts_word && name_matches(in, "__1::* __cxx11::*")) {
			in = strchr(in, ':') + 2;
		} else {
			*out++ = *in++;
		}
	}
	return normal;
}

const char *name_of_lambda_argument(struct arena *arena, const char *name)
{
	const char *lambda = strstr(name, "{lambda") ?: strstr(name, "$_");
	const char *start = lambda;
	int depth = 0;

	if (!lambda)
		return NULL;
	for (; start > name && (depth > 0 || !strchr("<(,", start[-1])); start--)
		depth += (strchr(">)}", start[-1]) != NULL) - (strchr("<({", start[-1]) != NULL);
	start += strspn(start, " ");

	const char *end = skip_lambda(lambda);
	const char *found =
		name_normalize(arena, arena_strndup(arena, start, (size_t)(end - start)));

	return start == name || strstr(found, "std::") ? NULL : found;
}

const char *frame_symbol(struct process *process, const struct frame *frame)
{
	const struct location *location = process_locate(process, frame_addr(frame));
	const char *name = location->symbol ?: location->levels[location->depth - 1].function;

	// glibc's debug file has these aliases too.
	return name && has_prefix(name, "__GI_") ? name + strlen("__GI_") : name;
}

bool module_is_runtime(const struct module *module)
{
	if (!module || !module->path || module->is_executable)
		return false;
	return name_matches(basename(module->path), libc_files) ||
	       name_matches(basename(module->path), runtime_files);
}

bool module_is_interpreter(const struct module *module)
{
	return module && module->path &&
	       (name_matches(basename(module->path), "python python3* libpython*") ||
		strstr(module->path, "/lib-dynload/"));
}

struct module *process_libc(struct process *process)
{
	uint64_t loader = 0;

	vec_for_each(module, &process->modules) {
		if (module->path && name_matches(basename(module->path), libc_files))
			return module;
	}
	return core_auxv(process->core, AT_BASE, &loader) && loader ? NULL : process->executable;
}

// C++ programs have namespaces called core and alloc too.
static bool is_rust(struct process *process, const struct frame *frame)
{
	struct symbol symbol;

	return process_symbol_at(process, frame_addr(frame), &symbol) &&
	       name_matches(symbol.name, "_R* *17h*");
}

// Also its traits on closures, and on types without a path, as in "<u8 as alloc::...>::from_elem".
static bool is_in_rust_library(const char *name)
{
	const char *trait = name[0] == '<' ? strstr(name, " as ") : NULL;

	if (name_matches(name, rust_library) || strstr(name, " as core::ops::function::"))
		return true;
	return trait && !memchr(name, ':', (size_t)(trait - name)) &&
	       name_matches(trait + strlen(" as "), "core::* alloc::* std::*");
}

// `name` is that of the frame's function, or of one that was inlined into it.
static bool name_is_runtime(struct process *process, const struct module *libc,
			    const struct frame *frame, const char *name)
{
	if (is_in_rust_library(name))
		return is_rust(process, frame);
	return name_matches(name, runtime_functions) || has_prefix(name, "operator new") ||
	       has_prefix(name, "operator delete") ||
	       (libc && process_module_at(process, frame_addr(frame)) == libc &&
		name_matches(name, libc_functions));
}

bool frame_is_runtime(struct process *process, const struct module *libc, const struct frame *frame)
{
	const struct module *module = process_module_at(process, frame_addr(frame));

	if (frame->is_trampoline || module_is_runtime(module))
		return true;
	// A static C library has too many wrappers of system calls to list.
	if (module && module == libc && frame->is_exact && follows_system_call(process, frame->pc))
		return true;

	const char *name = frame_symbol(process, frame);

	return name && name_is_runtime(process, libc, frame, name);
}

bool inlined_is_runtime(struct process *process, const struct module *libc,
			const struct frame *frame, const char *name, const char *file)
{
	return module_is_runtime(process_module_at(process, frame_addr(frame))) ||
	       name_matches(file, runtime_sources) || name_is_runtime(process, libc, frame, name);
}
