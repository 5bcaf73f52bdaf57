// How a frame was found, and why a stack ends.
#pragma once

// The surest first.
enum trust {
	TRUST_CONTEXT,
	TRUST_CFI,
	TRUST_SIGNAL,
	TRUST_CODE_ANALYSIS,
	TRUST_FRAME_POINTER,
	TRUST_SCAN,
};

enum stop_reason {
	STOP_OUTERMOST,
	STOP_MEMORY_MISSING, // the stack goes on in memory that the core lacks
	STOP_CODE_MISSING,   // the frame's binary was not found, and nothing else leads on
	STOP_BAD_RETURN,     // the return address was overwritten
	STOP_NO_CALLER,	     // no method had enough evidence
	STOP_LOOP,
	STOP_FRAME_LIMIT,
};
