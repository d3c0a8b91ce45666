/* Rules for arm64 code without CFI. tests/system/test_arm64.py has them at work. */
#include "table_fixture.h"
#include "worker/instructions/arm64_instruction.h"
#include "worker/unwind/rule.h"

static void check_rule(const struct unwind_rule *rule, const struct unwind_rule *truth,
		       uint64_t address)
{
	bool agrees = rule->cfa_offset == truth->cfa_offset;

	/* CFI may notice a save late and a reload early, while both places hold the value. */
	for (int saved = UNWIND_SAVED_FP; saved <= UNWIND_SAVED_RA; saved++)
		if (UNWIND_PLACE_OF(truth, saved) == UNWIND_AT_CFA)
			agrees &= rule->saved_offset[saved] == truth->saved_offset[saved];
	if (!agrees)
		fail_msg("at %#lx: depth %d for %d", address, rule->cfa_offset, truth->cfa_offset);
}

static void analysis_of_libm_agrees_with_its_hidden_cfi(void **state)
{
	const char *path = "/usr/aarch64-linux-gnu/lib/libm.so.6";

	(void)state;
	fixture_shell("llvm-objcopy -R .eh_frame -R .eh_frame_hdr %s bare", path);

	scoped(tabled_file) *original = tabled_file_open(path, NULL);
	scoped(tabled_file) *bare = tabled_file_open("bare", NULL);
	struct cursor code = image_read_section(bare->image.elf, ".text");
	size_t count = 0, described = 0;

	assert_int_equal(image_read_section(bare->image.elf, ".eh_frame").left, 0);
	while (code.left) {
		uint64_t address = code.address;
		uint32_t word = cursor_unsigned(&code, ARM64_INSTRUCTION_BYTES);
		struct unwind_rule truth = tabled_file_rule(original, address);
		struct unwind_rule rule = tabled_file_rule(bare, address);

		if (arm64_decode(word).is_padding || truth.kind != UNWIND_OFFSET ||
		    truth.cfa_register != UNWIND_ARM64_SP)
			continue;
		count++;
		if (rule.kind == UNWIND_NONE)
			continue;
		described++;
		check_rule(&rule, &truth, address);
	}
	assert_true(count > 50000);
	assert_in_range(described, count * 90 / 100, count);
}

static struct unwind_rule rule_at_label(const char *assembly)
{
	fixture_shell("echo '.globl here; %s' | clang --target=aarch64-linux-gnu -fuse-ld=lld "
		      "-shared -nostdlib -x assembler -o code.so -",
		      assembly);

	scoped(tabled_file) *file = tabled_file_open("code.so", NULL);

	return tabled_file_rule(file, tabled_address_of("code.so", "here"));
}

static void only_what_instructions_prove_gets_a_rule(void **state)
{
	static const struct {
		const char *assembly;
		int depth; /* -1 for no rule */
		int return_at;
	} cases[] = {
		{ "here: add x0, sp, x0; ret", 0, 0 },
		{ "sub sp, sp, 1, lsl 12; here: add sp, sp, 1, lsl 12; ret", 4096, 0 },
		{ "str x30, [sp, -32]!; here: blr x0; ldr x30, [sp], 32; ret", 32, -32 },
		{ "stp q0, q1, [sp, -64]!; str x30, [sp, 40]; here: add sp, sp, 64; ret", 64, -24 },
		{ "stp x29, x30, [sp, -16]!; ldp x29, x30, [sp], 16; here: ret", 0, 0 },
		{ "mov x12, 5008; sub sp, sp, x12; here: mov x12, 5008; add sp, sp, x12; ret", 5008,
		  0 },
		/* The function after a call that never returns has its own frame. */
		{ "cbz x0, 1f; ret; 1: str x30, [sp, -16]!; blr x0; here: ret", 0, 0 },
		/* Unbalanced; paths disagree; a lost link; another stack; nothing to confirm. */
		{ "here: sub sp, sp, 16; ret", -1, 0 },
		{ "cbz x0, 1f; sub sp, sp, 16; 1: here: add sp, sp, 16; ret", -1, 0 },
		{ "here: blr x0; ret", -1, 0 },
		{ "mov sp, x0; here: ret", -1, 0 },
		{ "here: br x0", -1, 0 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct unwind_rule rule = rule_at_label(cases[i].assembly);
		int depth = rule.kind == UNWIND_NONE ? -1 : rule.cfa_offset;

		if (depth != cases[i].depth ||
		    rule.saved_offset[UNWIND_SAVED_RA] != cases[i].return_at)
			fail_msg("depth %d in: %s", depth, cases[i].assembly);
	}
}

static void a_signal_trampoline_is_no_part_of_the_next_function(void **state)
{
	(void)state;
	assert_int_equal(rule_at_label("ret; nop; here: mov x8, 139; svc 0; ret").kind,
			 UNWIND_SIGNAL);
	assert_int_equal(rule_at_label("ret; nop; mov x8, 139; svc 0; here: ret").kind,
			 UNWIND_OFFSET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(analysis_of_libm_agrees_with_its_hidden_cfi),
		cmocka_unit_test(only_what_instructions_prove_gets_a_rule),
		cmocka_unit_test(a_signal_trampoline_is_no_part_of_the_next_function),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
