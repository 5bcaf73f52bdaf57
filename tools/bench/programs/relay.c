// The library of which server.c loads many copies.
#include "relay.h"

#include "../../../tests/cores/common.h"

OWN_FRAME void pass_on(const struct relay *self)
{
	self[1].call(&self[1]);
}
