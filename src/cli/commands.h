// Each command returns its exit status.
#pragma once

#include "cli/options.h"

int command_report(struct options *options);
int command_triage(struct options *options);
int command_run(struct options *options);
int command_doctor(struct options *options);
