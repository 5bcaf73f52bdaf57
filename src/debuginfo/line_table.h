// Line tables. libdw stores and sorts all the rows of a unit to answer for one, which alone takes
// most of the time that a warm run on a large C++ program has. It also mixes in the rows of code
// that the linker discarded. So the program is run here, and only places to resume it are kept.
#pragma once

struct line_table;

void line_table_close(struct line_table *table);
