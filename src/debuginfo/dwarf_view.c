#include "debuginfo/dwarf_view.h"

struct dwarf_view {
	struct elf_shell *shell;
	Dwarf *dwarf;
};

struct dwarf_view *dwarf_view_open(const struct elf_file *like,
				   const struct shell_section *sections, size_t count)
{
	struct dwarf_view *view = NEW(struct dwarf_view);

	view->shell = elf_shell_open(like->machine, like->format, sections, count);
	view->dwarf = dwarf_begin_elf(elf_shell_handle(view->shell), DWARF_C_READ, NULL);
	if (view->dwarf)
		return view;
	dwarf_view_close(view);
	return NULL;
}

void dwarf_view_close(struct dwarf_view *view)
{
	if (!view)
		return;
	dwarf_end(view->dwarf);
	elf_shell_close(view->shell);
	free(view);
}

Dwarf *dwarf_view_handle(const struct dwarf_view *view)
{
	return view ? view->dwarf : NULL;
}
