// libgcc's __register_frame. Up to GCC 12 its objects are on two lists; since GCC 13, in b-trees.
#include "process/jit/registry.h"

// A tree of this depth would hold more objects than memory does.
#define MAX_TREE_DEPTH 24

#define REGISTRY "libgcc"

enum {
	NODE_INNER,
	NODE_LEAF
};
#define INNER_FANOUT 15
#define LEAF_FANOUT 10

struct object {
	uint64_t tables; // an .eh_frame, or an array of them that ends with NULL
	bool is_array;
	uint64_t next;
};

// Bit-fields fill a word from its high end on a big-endian machine.
static bool flag(struct byte_format format, uint64_t flags, unsigned number)
{
	return flags & BIT(format.big_endian ? 8U * format.word_size - 1 - number : number);
}

static bool read_object(struct process *process, uint64_t addr, struct object *ret)
{
	uint8_t buffer[6 * sizeof(uint64_t)];
	struct cursor in = process_dumped_cursor(process, addr, buffer, sizeof(buffer));
	uint64_t lowest_pc = cursor_word(&in), text_base = cursor_word(&in);

	cursor_word(&in); // the data base
	ret->tables = cursor_word(&in);

	uint64_t flags = cursor_word(&in);
	bool is_sorted = flag(in.format, flags, 0);

	ret->is_array = flag(in.format, flags, 1);
	ret->next = cursor_word(&in);
	// The lowest pc is -1 until something throws. A sorted vector starts with the original.
	return !in.failed && text_base == 0 && ret->tables != 0 &&
	       (lowest_pc == arch_wrap(process->arch, UINT64_MAX) ||
		process_is_code(process, lowest_pc)) &&
	       (!is_sorted || process_read_dumped_word(process, ret->tables, &ret->tables));
}

// A static executable registers its own table, which is in its file.
static bool is_modules_table(struct process *process, uint64_t addr)
{
	int protection = process_module_at(process, addr) ? process_protection(process, addr) : -1;

	return protection >= 0 && !(protection & PF_W);
}

static bool leads_to_table(struct jit *jit, const struct object *object)
{
	uint64_t table = object->tables;

	if (object->is_array && !process_read_dumped_word(jit->process, table, &table))
		return false;
	return is_modules_table(jit->process, table) ||
	       eh_record_read(&jit->fde_reader, table).kind >= RECORD_CIE;
}

static void index_table(struct jit *jit, uint64_t addr)
{
	if (is_modules_table(jit->process, addr))
		return;
	while (jit_count_record(jit)) {
		struct eh_record record = eh_record_read(&jit->fde_reader, addr);

		if (record.kind < RECORD_CIE)
			return;
		if (record.kind == RECORD_FDE)
			jit_index_add(&jit->fdes, record.code, addr);
		addr += record.size;
	}
}

static void index_object(struct jit *jit, const struct object *object)
{
	uint64_t table;

	if (!object->is_array) {
		index_table(jit, object->tables);
		return;
	}
	for (uint64_t addr = object->tables;
	     jit_count_record(jit) && process_read_dumped_word(jit->process, addr, &table) && table;
	     addr += jit->process->arch->format.word_size)
		index_table(jit, table);
}

static bool read_registered(struct jit *jit, uint64_t addr, struct object *ret)
{
	return read_object(jit->process, addr, ret) && leads_to_table(jit, ret);
}

// False if the list is damaged.
static bool read_list(struct jit *jit, uint64_t addr)
{
	struct object object;

	for (; addr; addr = object.next) {
		enum jit_visit visit = jit_visit(jit, addr);

		if (visit != VISIT_FIRST)
			return visit == VISIT_KNOWN;
		if (!read_registered(jit, addr, &object))
			return false;
		index_object(jit, &object);
	}
	return true;
}

struct node {
	bool is_leaf;
	size_t count;
	uint64_t children[INNER_FANOUT]; // nodes, or a leaf's objects
};

static bool read_node(struct process *process, uint64_t addr, struct node *ret)
{
	uint8_t buffer[32 * sizeof(uint64_t)];
	size_t word = process->arch->format.word_size;
	struct cursor in = process_dumped_cursor(process, addr + word, buffer, 8); // after the lock
	uint32_t count = cursor_u32(&in), type = cursor_u32(&in);

	ret->is_leaf = type == NODE_LEAF;
	ret->count = count;
	if (type > NODE_LEAF || count == 0 || count > (ret->is_leaf ? LEAF_FANOUT : INNER_FANOUT))
		return false;
	in = process_dumped_cursor(process, addr + word + 8, buffer, sizeof(buffer));
	for (size_t i = 0; i < count; i++) {
		// A leaf has a base and a size for each child, an inner node a separator.
		cursor_skip(&in, ret->is_leaf ? 2 * word : word);
		ret->children[i] = cursor_word(&in);
	}
	return !in.failed;
}

static bool is_tree(struct jit *jit, uint64_t addr)
{
	struct node node;
	struct object object;

	for (size_t depth = 0; depth < MAX_TREE_DEPTH && read_node(jit->process, addr, &node);
	     depth++) {
		addr = node.children[0];
		if (node.is_leaf)
			return read_registered(jit, addr, &object);
	}
	return false;
}

static bool read_leaf_object(struct jit *jit, uint64_t addr)
{
	struct object object;

	// A second tree, by the tables' addresses, holds the same objects.
	if (jit_visit(jit, addr) != VISIT_FIRST)
		return true;
	if (!read_registered(jit, addr, &object))
		return false;
	index_object(jit, &object);
	return true;
}

// False if any of the tree is damaged; the rest is read all the same.
static bool read_tree(struct jit *jit, uint64_t addr, size_t depth)
{
	enum jit_visit visit = jit_visit(jit, addr);
	struct node node;
	bool is_whole = true;

	if (visit != VISIT_FIRST)
		return visit == VISIT_KNOWN;
	if (depth == MAX_TREE_DEPTH || !read_node(jit->process, addr, &node))
		return false;
	for (size_t i = 0; i < node.count; i++)
		is_whole &= node.is_leaf ? read_leaf_object(jit, node.children[i])
					 : read_tree(jit, node.children[i], depth + 1);
	return is_whole;
}

static void read_objects(struct jit *jit, struct jit_slot slot)
{
	size_t known = jit->fdes.entries.count;
	struct object object;
	bool is_whole = true;

	if (read_registered(jit, slot.value, &object))
		is_whole = read_list(jit, slot.value);
	else if (is_tree(jit, slot.value))
		is_whole = read_tree(jit, slot.value, 0);
	// Other data can look like an object that points into a module.
	if (!is_whole && jit->fdes.entries.count > known)
		jit_warn_damaged(jit, REGISTRY);
}

const struct jit_registry jit_libgcc = { "__register_frame_info", NULL, read_objects };
