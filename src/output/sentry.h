// A report as a Sentry event, bare or in an envelope.
#pragma once

#include "output/output.h"

void sentry_write_event(const struct output *output, const struct report *report);
void sentry_write_envelope(const struct output *output, const struct report *report);
