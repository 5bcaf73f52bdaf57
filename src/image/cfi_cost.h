// libdw allocates a slot for every register up to the highest that an entry names, and copies them
// all for each state that it remembers. Five damaged bytes can cost it seconds and gigabytes.
#pragma once

#include "image/fde.h"

bool cfi_is_affordable(const struct fde *fde, struct byte_format format);
