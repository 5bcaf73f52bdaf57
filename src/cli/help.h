#pragma once

// Both return the exit status.
int print_help(void);
int print_version(void);
