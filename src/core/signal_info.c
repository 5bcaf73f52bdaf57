#include "core/core.h"

bool signal_info_parse(struct bytes raw, struct byte_format format, struct signal_info *ret)
{
	struct cursor in = cursor_over(raw, format);
	struct signal_info info = { .number = (int)cursor_u32(&in) };

	cursor_u32(&in); // si_errno
	info.code = (int)cursor_u32(&in);
	cursor_skip(&in, format.word_size - 4U); // the union is aligned for a pointer

	struct cursor sender = in;

	info.sender_pid = (int)cursor_u32(&sender);
	info.sender_uid = cursor_u32(&sender);
	info.address = cursor_word(&in);
	info.syscall = (int)cursor_u32(&in);
	info.syscall_arch = cursor_u32(&in);
	if (in.failed)
		return false;
	*ret = info;
	return true;
}
