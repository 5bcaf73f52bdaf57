// What the files of src/process share.
#pragma once

#include "base/map.h"
#include "process/layout.h"
#include "process/process.h"

// What places a module whose headers were not dumped, once there is a file to read them from.
enum anchor {
	ANCHOR_HEADERS,	 // they were dumped
	ANCHOR_MAPPING,	 // `mapping` is of its code or its data, as `mapping_flag` says
	ANCHOR_LINK_MAP, // the bias is known, and `dynamic` is the address of its dynamic section
	ANCHOR_ENTRY,	 // it is the executable, so the auxiliary vector has its entry point
};

struct module_private {
	const char *core_path; // with any " (deleted)"; NULL if the core names no file
	struct bytes go_id;
	enum anchor anchor;
	const struct core_mapping *mapping;
	uint32_t mapping_flag; // PF_X or PF_W
	uint64_t dynamic;
	const struct layout *layout; // NULL until the core or a file supplies it
	uint64_t original;	     // where the module starts whose code this one maps again, or 0
	bool is_vdso;
	bool was_run_by_loader; // as in `ld.so PROGRAM`, so the auxiliary vector is not about it
	bool owns_image;
	bool was_reported;
};

struct process_private {
	struct module *last_module;
	struct bytes last_view; // of dumped memory
	uint64_t last_view_addr;
	struct range last_code;
	bool reads_only_at_hand; // while set, what core_is_at_hand() denies counts as not dumped

	struct bytes perf_map;
	struct jit *jit;	   // NULL until an address lies outside every module
	struct map bare_locations; // by address, where no image has a name
};

// The layout of the ELF file of this architecture whose start was dumped at `addr`, or NULL.
const struct layout *process_dumped_layout(struct process *process, uint64_t addr);

// A module that is not yet in the process. `core_path` may be NULL.
struct module module_new(struct process *process, const char *core_path);

// Places a module by the headers that were dumped at `addr`, and reads its notes.
void module_place_dumped(struct process *process, struct module *module,
			 const struct layout *layout, uint64_t addr);

// Add to `process->modules`, in any order.
void modules_from_mappings(struct process *process);
void modules_from_link_map(struct process *process);

// Whether the loader left its struct r_debug in the module, as it does only in the program.
bool module_has_loader_debug(struct process *process, const struct module *module);

// Sorts the modules and ends each where the next starts. Earlier pointers become invalid.
void modules_settle(struct process *process);
void modules_close(struct process *process);

// Where a file with this layout would lie as that module. False if it cannot be the module.
bool module_bias_for(const struct process *process, const struct module *module,
		     const struct layout *layout, uint64_t *ret);

// Whether the core has segments where the loads would lie, executable where they are.
bool module_segments_agree(const struct core *core, const struct layout *layout, uint64_t bias);

// Whether a file agrees with all that the core holds of a module without a build-id.
bool module_fits(struct process *process, const struct module *module, const struct elf_file *file);

// An image of the module from dumped memory, if the core holds its code. The caller closes it.
struct image *module_dumped_image(struct process *process, const struct module *module);

// These read dumped memory only, and so never open a file.
size_t process_read_dumped(struct process *process, uint64_t addr, void *buffer, size_t size);
bool process_read_dumped_word(struct process *process, uint64_t addr, uint64_t *ret);

// A cursor over `size` bytes, or as many as were dumped. `buffer` has room to join their pieces.
struct cursor process_dumped_cursor(struct process *process, uint64_t addr, void *buffer,
				    size_t size);
