#pragma once

// Each returns the exit status.
int print_text(const char *text);
int print_help(void);
int print_version(void);
