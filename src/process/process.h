// A core with images placed in it. Alone answers "read this address" and "is this code?".
// Addresses are those of the process (`addr`). The process owns whatever these functions return.
#pragma once

#include "core/core.h"
#include "image/location.h"
#include "image/store.h"

// One load of an ELF file. A file that is merely mapped as data is no module.
struct module {
	struct range range;
	const char *path;      // without " (deleted)"; "[vdso]" for the vDSO
	struct bytes build_id; // the core's, or else that of the file that was accepted
	uint64_t bias;	       // addr - vaddr
	bool is_executable;
	bool is_deleted;
	const char *package_note; // the JSON of .note.package, or NULL

	// Set by module_image().
	bool was_sought;
	bool is_verified; // by build-id, or because the image is the core's own bytes
	struct image *image;
	const char *note; // what was rejected, where we looked, what to install or pass; or NULL

	struct module_private *inner;
};

struct process {
	struct core *core;
	const struct arch *arch;
	struct image_store *store;
	struct warnings *warnings;
	struct arena arena; // for whatever lives as long as the process

	VEC(struct module) modules; // sorted; fixed once the process is open
	struct module *executable;  // or NULL
	struct process_private *inner;
};

// `perf_map` is the text of --perf-map, or empty. The arguments must outlive the process.
struct process *process_open(struct core *core, struct image_store *store, struct bytes perf_map,
			     struct warnings *warnings);
void process_close(struct process *process);

struct module *process_module_at(struct process *process, uint64_t addr);

// Looks for the module's files on the first call. NULL if none is found.
struct image *module_image(struct process *process, struct module *module);

// Memory comes from the core, or else, if it is read-only, from the module's file.
// A view is the bytes from `addr` on that lie together, perhaps only to the end of the page.
struct bytes process_view(struct process *process, uint64_t addr);
size_t process_read(struct process *process, uint64_t addr, void *buffer, size_t size);
bool process_read_uint(struct process *process, uint64_t addr, size_t size, uint64_t *ret);
bool process_read_word(struct process *process, uint64_t addr, uint64_t *ret);

// Up to `limit` bytes of a C string, cut short where memory ends. NULL if none can be read.
const char *process_read_string(struct process *process, uint64_t addr, size_t limit);

// PF_R, PF_W and PF_X at `addr`, or -1 if nothing was mapped there.
int process_protection(struct process *process, uint64_t addr);

// Whether `addr` could be executed, even if its bytes are now gone.
bool process_is_code(struct process *process, uint64_t addr);

// The image that describes the code at an address: a module's, or one that a JIT compiler
// registered.
struct placement {
	struct image *image;
	uint64_t bias;
};
bool process_place(struct process *process, uint64_t addr, struct placement *ret);

// The function that holds `addr`, from a symbol, a JIT registry or the perf map, with its range in
// process addresses.
bool process_symbol_at(struct process *process, uint64_t addr, struct symbol *ret);

// Never NULL. For the addresses of frames: a module without its file gets a warning.
const struct location *process_locate(struct process *process, uint64_t addr);

// Resolves many addresses at once, so that process_locate() then has them ready.
void process_locate_all(struct process *process, const uint64_t *addrs, size_t count);
