// A variable's value as text, much as gdb writes it.
#pragma once

#include "report/variables/place.h"

// In `arena`; NULL if the variable is optimised out.
const char *variable_value(const struct variable_frame *frame, Dwarf_Die *variable,
			   struct arena *arena);
