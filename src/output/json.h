// The formats that docs/schema/ describes.
#pragma once

#include "output/json_writer.h"
#include "output/output.h"

void json_write_report(const struct output *output, const struct report *report);
void json_write_groups(const struct output *output, const struct groups *groups);

// Each register's name to its value.
json_object *json_registers(const struct report_crash *crash);
