// Records of an .eh_frame that lies in the process's memory, where no header says how far it goes.
#pragma once

#include "process/process.h"

struct fde_reader {
	struct process *process;
	uint64_t last_cie; // most FDEs share theirs with the one before
	uint8_t last_encoding;
};

enum eh_record_kind {
	RECORD_INVALID,
	RECORD_TERMINATOR,
	RECORD_CIE,
	RECORD_FDE,
};

struct eh_record {
	enum eh_record_kind kind;
	uint64_t size;	   // with the length field
	uint64_t cie;	   // of an FDE
	struct range code; // of an FDE
};

struct eh_record eh_record_read(struct fde_reader *reader, uint64_t addr);

// An image of that one FDE, which the caller closes; NULL if there is none.
struct image *fde_image(struct fde_reader *reader, uint64_t addr);
