/* Rules for code without CFI. stepping_test.c has them at work. */
#include "table_fixture.h"
#include "worker/instructions/x86_instruction.h"
#include "worker/unwind/rule.h"

#define assert_rule(file, address, ...)                                                            \
	({                                                                                         \
		struct unwind_rule found_ = tabled_file_rule(file, address),                       \
				   wanted_ = __VA_ARGS__;                                          \
		assert_memory_equal(&found_, &wanted_, sizeof(found_));                            \
	})

/* Hides a real file's CFI, which then is the truth. */
static void check_without_cfi(const char *path)
{
	fixture_shell("objcopy -R .eh_frame -R .eh_frame_hdr %s bare 2>&1", path);

	scoped(tabled_file) *original = tabled_file_open(path, NULL);
	scoped(tabled_file) *bare = tabled_file_open("bare", NULL);
	struct cursor code = image_read_section(bare->image.elf, ".text");
	size_t count = 0, described = 0;

	assert_int_equal(image_read_section(bare->image.elf, ".eh_frame").left, 0);
	for (struct x86_instruction next; x86_decode(code, &next);
	     cursor_take(&code, next.end - code.address)) {
		struct unwind_rule truth = tabled_file_rule(original, code.address);
		struct unwind_rule rule = tabled_file_rule(bare, code.address);

		if (next.is_padding || truth.kind != UNWIND_OFFSET)
			continue;
		count++;
		if (rule.kind == UNWIND_NONE)
			continue;
		described++;
		/* GCC may point rbp at its own slot and yet describe the frame by rsp. */
		if (rule.cfa_register == UNWIND_X86_64_FP && truth.cfa_register == UNWIND_X86_64_SP)
			continue;
		assert_int_equal(rule.cfa_register, truth.cfa_register);
		assert_int_equal(rule.cfa_offset, truth.cfa_offset);
		for (int saved = 0; saved < UNWIND_SAVED_COUNT; saved++)
			if (UNWIND_PLACE_OF(&rule, saved) == UNWIND_AT_CFA &&
			    UNWIND_PLACE_OF(&truth, saved) == UNWIND_AT_CFA)
				assert_int_equal(rule.saved_offset[saved],
						 truth.saved_offset[saved]);
	}
	assert_true(count > 50000);
	assert_in_range(described, count * 98 / 100, count);
}

static void analysis_of_compiled_c_agrees_with_the_compilers_cfi(void **state)
{
	(void)state;
	check_without_cfi("/bin/bash");
	check_without_cfi("/lib/x86_64-linux-gnu/libzstd.so.1");
}

static struct unwind_rule rule_at_label(const char *assembly)
{
	fixture_shell("echo '%s' | gcc -shared -nostdlib -Wl,-e,here -x assembler -o code.so -",
		      assembly);

	scoped(tabled_file) *file = tabled_file_open("code.so", NULL);

	return tabled_file_rule(file, file->image.entry);
}

static void only_what_instructions_prove_gets_a_rule(void **state)
{
	static const struct {
		const char *assembly;
		int depth; /* 0 for no rule */
	} cases[] = {
		{ "push %rbx; sub $32, %rsp; here: add $32, %rsp; pop %rbx; ret", 48 },
		/* A library's entry point is no root for being that. */
		{ "here: xor %eax, %eax; ret", 8 },
		{ "push %rax; call *%rdi; here: call *%rsi; hlt", 16 },
		/* Unbalanced; paths that disagree; another stack; nothing to confirm; padding. */
		{ "push %rbx; here: inc %eax; ret", 0 },
		{ "jz 1f; push %rax; 1: inc %eax; here: pop %rax; ret", 0 },
		{ "mov %rdi, %rsp; here: inc %eax; ret", 0 },
		{ "push %rbx; here: jmp *%rax", 0 },
		{ ".cfi_startproc; ret; .cfi_endproc; here: nop; .cfi_startproc; ret; .cfi_endproc",
		  0 },
		/* The function after a call that never returns has its own frame. */
		{ "1: hlt; push %rax; call 1b; push %rbx; push %rbp; here: pop %rbp; pop %rbx; ret",
		  24 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_free char *assembly = xasprintf(".globl here; %s", cases[i].assembly);
		struct unwind_rule rule = rule_at_label(assembly);

		if (rule.kind != (cases[i].depth ? UNWIND_OFFSET : UNWIND_NONE) ||
		    rule.cfa_offset != cases[i].depth)
			fail_msg("kind %d, depth %d in: %s", rule.kind, rule.cfa_offset, assembly);
	}
}

static void section_that_is_not_in_the_file_costs_real_code_no_rules(void **state)
{
	(void)state;
	fixture_shell("echo '.globl here; push %%rbx; here: pop %%rbx; ret; "
		      ".section .absent, \"x\", @nobits; .skip 2 << 20' | "
		      "gcc -nostdlib -static -Wl,-e,here -x assembler -o claims -");

	scoped(tabled_file) *file = tabled_file_open("claims", NULL);

	assert_int_equal(tabled_file_rule(file, file->image.entry).cfa_offset, 16);
}

static void arm64_signed_frames_plt_and_signal_trampoline_have_rules(void **state)
{
	(void)state;
	fixture_shell("clang --target=aarch64-linux-gnu -fuse-ld=lld -shared -nostdlib -o arm64.so "
		      "$SAMPLES/arm64.s");

	scoped(tabled_file) *file = tabled_file_open("arm64.so", NULL);
	uint64_t plt = image_read_section(file->image.elf, ".plt").address;
	uint64_t trampoline = tabled_address_of("arm64.so", "trampoline");
	struct unwind_rule in_frame = rule_at_depth(true, 32);

	rule_set_place(&in_frame, UNWIND_SAVED_FP, UNWIND_AT_CFA, -32);
	rule_set_place(&in_frame, UNWIND_SAVED_RA, UNWIND_AT_CFA, -24);
	assert_rule(file, tabled_address_of("arm64.so", "signed_call"), in_frame);
	assert_rule(file, tabled_address_of("arm64.so", "signed_return"), rule_at_depth(true, 0));
	assert_rule(file, trampoline - 1, rule_of_kind(UNWIND_SIGNAL));
	assert_rule(file, trampoline + 4, rule_of_kind(UNWIND_SIGNAL));
	assert_rule(file, plt, rule_at_depth(true, 0));
	assert_rule(file, plt + 4, rule_at_depth(true, 16));
	assert_rule(file, plt + 32, rule_at_depth(true, 0));
}

static void arm64_threads_and_processes_start_at_a_root(void **state)
{
	const char *path = "/usr/aarch64-linux-gnu/lib/libc.so.6";
	scoped(tabled_file) *libc = tabled_file_open(path, NULL);
	scoped(tabled_file) *linker =
		tabled_file_open("/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1", NULL);
	const char *line = fixture_shell(
		"llvm-objdump -d --disassemble-symbols=clone %s | grep -m1 svc", path);
	uint64_t system_call = strtoull(line, NULL, 16);

	(void)state;
	assert_int_equal(tabled_file_rule(libc, system_call).kind, UNWIND_OFFSET);
	assert_int_equal(tabled_file_rule(libc, system_call + 4).kind, UNWIND_CLONE);
	assert_int_equal(tabled_file_rule(linker, linker->image.entry).kind, UNWIND_ROOT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(analysis_of_compiled_c_agrees_with_the_compilers_cfi),
		cmocka_unit_test(only_what_instructions_prove_gets_a_rule),
		cmocka_unit_test(section_that_is_not_in_the_file_costs_real_code_no_rules),
		cmocka_unit_test(arm64_signed_frames_plt_and_signal_trampoline_have_rules),
		cmocka_unit_test(arm64_threads_and_processes_start_at_a_root),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
