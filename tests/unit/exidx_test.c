// Arm's unwinding opcodes. Whole tables are tested on real cores.
#include "arch/arm.h"
#include "image/exidx.h"
#include "unit.h"

static void assert_recovery(struct recovery how, enum recovery_kind kind, int base, int64_t offset)
{
	assert_int_equal(how.kind, kind);
	assert_int_equal(how.base, base);
	assert_int_equal(how.offset, offset);
}

static void a_prologue_is_undone_in_reverse(void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	// push {r2, r3}; push {r4, r5, lr}; vpush {d8, d9}; sub sp, #12
	const struct rule *rule = exidx_compile(BYTES("\x02\xd1\xa9\xb1\x0c\xb0\x7f"), &arena);

	assert_recovery(rule->cfa, RECOVER_REGISTER_PLUS, ARM_SP, 48);
	assert_recovery(rule->return_address, RECOVER_AT_REGISTER, ARM_SP, 36);
	assert_int_equal(rule->count, 2);
	assert_int_equal(rule->registers[1].slot, 5);
	assert_recovery(rule->registers[1], RECOVER_AT_REGISTER, ARM_SP, 32);
	assert_true(rule->is_for_calls);
}

static void a_frame_pointer_replaces_sp(void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	// push {r11, lr}; add r11, sp, #4
	const struct rule *rule = exidx_compile(BYTES("\x9b\x40\x84\x80"), &arena);

	assert_recovery(rule->cfa, RECOVER_REGISTER_PLUS, ARM_FP, 4);
	assert_recovery(rule->return_address, RECOVER_AT_REGISTER, ARM_FP, 0);
}

static void a_large_leaf_returns_through_lr(void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	const struct rule *rule = exidx_compile(BYTES("\xb2\x81\x01"), &arena);

	assert_recovery(rule->cfa, RECOVER_REGISTER_PLUS, ARM_SP, 0x204 + 4 * 129);
	assert_recovery(rule->return_address, RECOVER_REGISTER_PLUS, ARM_LR, 0);
}

static void sp_and_pc_can_be_popped(void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	const struct rule *rule = exidx_compile(BYTES("\x8e\x00"), &arena);

	assert_recovery(rule->cfa, RECOVER_AT_REGISTER, ARM_SP, 0);
	assert_recovery(rule->return_address, RECOVER_AT_REGISTER, ARM_SP, 8);
}

static void refusals_and_spare_opcodes_give_no_rule(void **state)
{
	const struct bytes bad[] = { BYTES("\x80\x00"),	   BYTES("\x84"), BYTES("\x9d"),
				     BYTES("\xb1\x10"),	   BYTES("\xb4"), BYTES("\xff"),
				     BYTES("\x82\x00\x01") };
	CLEANUP(arena_deinit) struct arena arena = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_null(exidx_compile(bad[i], &arena));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_prologue_is_undone_in_reverse),
		cmocka_unit_test(a_frame_pointer_replaces_sp),
		cmocka_unit_test(a_large_leaf_returns_through_lr),
		cmocka_unit_test(sp_and_pc_can_be_popped),
		cmocka_unit_test(refusals_and_spare_opcodes_give_no_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
