// Each command returns its exit status.
#pragma once

#include "cli/options.h"

int command_report(struct options *options);
