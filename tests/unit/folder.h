// A temporary folder for a test.
#pragma once

char *make_test_folder(void);

// With all that is in it. Frees `path`.
void remove_test_folder(char *path);
