#include "report/report.h"

// The outer quarter shows how a runaway recursion began.
static void limit_thread(struct report_thread *thread, size_t max_frames)
{
	size_t outer = max_frames / 4, inner = max_frames - outer, omitted = 0;
	struct report_frame *kept = thread->frames + thread->frame_count - outer;

	for (const struct report_frame *frame = thread->frames + inner; frame < kept; frame++)
		omitted += 1 + frame->omitted_before;
	if (outer)
		kept->omitted_before += (uint32_t)omitted;
	else
		thread->omitted_after += omitted;
	memmove(thread->frames + inner, kept, outer * sizeof(*kept));
	thread->frame_count = max_frames;
}

void report_limit_frames(struct report *report, size_t max_frames)
{
	for (size_t i = 0; i < report->thread_count && max_frames; i++) {
		if (report->threads[i].frame_count > max_frames)
			limit_thread(&report->threads[i], max_frames);
	}
}

const struct report_frame *report_blamed_frame(const struct report *report)
{
	for (size_t i = 0; i < report->thread_count; i++) {
		for (size_t j = 0; j < report->threads[i].frame_count; j++) {
			if (report->threads[i].frames[j].is_blamed)
				return &report->threads[i].frames[j];
		}
	}
	return NULL;
}
