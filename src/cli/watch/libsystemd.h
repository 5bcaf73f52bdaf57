// The journal functions of libsystemd. It is loaded on demand, so no other command needs it.
#pragma once

#include <systemd/sd-journal.h>

#include "base/error.h"

// Each stands for sd_journal_NAME.
#define JOURNAL_FUNCTIONS(EACH) \
	EACH(open) \
	EACH(close) \
	EACH(add_match) \
	EACH(set_data_threshold) \
	EACH(seek_cursor) \
	EACH(seek_realtime_usec) \
	EACH(next) \
	EACH(query_unique) \
	EACH(enumerate_unique) \
	EACH(test_cursor) \
	EACH(get_cursor) \
	EACH(get_data) \
	EACH(sendv)

struct libsystemd {
#define DECLARE(name) typeof(sd_journal_##name) *(name);
	JOURNAL_FUNCTIONS(DECLARE)
#undef DECLARE
};

// It stays loaded.
bool libsystemd_load(struct libsystemd *ret, struct error *error);
