// `corewalk watch`: a report on each crash that systemd-coredump records.
#pragma once

// `argv[0]` is the command's name. Returns only if it cannot go on, with the exit status.
int watch_main(int argc, char **argv);
