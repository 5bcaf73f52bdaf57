// One link of a call chain that passes through many libraries.
#pragma once

struct relay {
	void (*call)(const struct relay *self);
	void *context;
};
