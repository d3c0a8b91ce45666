/* Tables against libdw's reading of the same CFI. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "table_fixture.h"

static void check_saved(Dwarf_Frame *frame, const struct unwind_rule *rule, enum unwind_saved saved,
			int number, int frame_pointer)
{
	Dwarf_Op space[3], *ops;
	size_t count;
	unsigned place = UNWIND_PLACE_OF(rule, saved);
	int64_t offset = rule->saved_offset[saved];

	assert_int_equal(dwarf_frame_register(frame, number, space, &ops, &count), 0);
	if (!count) {
		/* libdw takes a register that CFI does not mention for unchanged or undefined. */
		assert_true(place == UNWIND_UNCHANGED || (ops && place == UNWIND_LOST) ||
			    (place == UNWIND_IN_REGISTER && offset == number));
	} else if (count == 1 && ops[0].atom == DW_OP_regx) {
		assert_int_equal(place, UNWIND_IN_REGISTER);
		assert_int_equal(offset, ops[0].number);
	} else if (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)) {
		assert_int_equal(ops[0].atom, DW_OP_call_frame_cfa);
		if (place != UNWIND_AT_CFA) {
			assert_int_equal(place, rule->cfa_register == frame_pointer ? UNWIND_AT_FP
										    : UNWIND_AT_SP);
			offset -= rule->cfa_offset;
		}
		assert_int_equal(offset, count == 1 ? 0 : ops[1].number);
	} else if (count == 2 && ops[1].atom == DW_OP_breg0 + frame_pointer) {
		assert_int_equal(place, UNWIND_AT_FP);
		assert_int_equal(offset, ops[1].number);
	} else {
		assert_int_equal(place, UNWIND_LOST);
	}
}

static void check_cfa(Dwarf_Frame *frame, const struct unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	if (ops[0].atom == DW_OP_bregx) {
		assert_true(rule->kind == UNWIND_OFFSET || rule->kind == UNWIND_CLONE);
		assert_int_equal(rule->cfa_register, ops[0].number);
		assert_int_equal(rule->cfa_offset, ops[0].number2);
		return;
	}
	assert_int_equal(rule->cfa_register, ops[0].atom - DW_OP_breg0);
	assert_int_equal(rule->cfa_offset, ops[0].number);
	assert_int_equal(rule->kind, count == 9 ? UNWIND_PLT : UNWIND_INDIRECT);
	assert_int_equal(rule->cfa_addend, count == 9   ? (uint64_t)ops[4].atom - DW_OP_lit0
					   : count == 3 ? ops[2].number
							: 0);
}

static void check_rule(Dwarf_Frame *frame, const struct unwind_rule *rule, bool is_arm64)
{
	int frame_pointer = is_arm64 ? UNWIND_ARM64_FP : UNWIND_X86_64_FP;
	bool is_signal;
	int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	Dwarf_Op space[3], *ops;
	size_t count;

	assert_int_equal(rule->kind == UNWIND_SIGNAL, is_signal);
	if (rule->kind == UNWIND_ROOT) {
		dwarf_frame_register(frame, return_column, space, &ops, &count);
		assert_true(ops && !count);
	} else if (rule->kind == UNWIND_UNSUPPORTED) {
		/* Only longjmp() and its like, whose caller's stack pointer is not the CFA. */
		dwarf_frame_register(frame, is_arm64 ? UNWIND_ARM64_SP : UNWIND_X86_64_SP, space,
				     &ops, &count);
		assert_true(count && ops[count - 1].atom != DW_OP_stack_value);
	} else if (!is_signal) {
		check_cfa(frame, rule);
		check_saved(frame, rule, UNWIND_SAVED_BASE,
			    is_arm64 ? UNWIND_ARM64_BASE : UNWIND_X86_64_BASE, frame_pointer);
		check_saved(frame, rule, UNWIND_SAVED_FP, frame_pointer, frame_pointer);
		check_saved(frame, rule, UNWIND_SAVED_RA, return_column, frame_pointer);
	}
}

/* Checks every byte that libdw has a row for. Returns the number of rows. */
static size_t check_file(const char *path)
{
	scoped(tabled_file) *file = tabled_file_open(path, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(file->image.elf);
	const Elf64_Phdr *code = NULL;
	size_t rows = 0;

	array_foreach(segment, &file->image.segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			code = segment;
	for (uint64_t at = code ? code->p_vaddr : 0, end;
	     code && at < code->p_vaddr + code->p_filesz; at = end) {
		auto_free Dwarf_Frame *frame = NULL;
		struct unwind_rule rule = tabled_file_rule(file, at);

		end = at + 1;
		if (dwarf_cfi_addrframe(cfi, at, &frame) != 0)
			continue;
		dwarf_frame_info(frame, NULL, &end, NULL);
		/* The table knows better where a process or a thread starts. */
		if (at == file->image.entry && rule.kind == UNWIND_ROOT)
			continue;
		check_rule(frame, &rule, file->image.is_arm64);
		while (++at < end) {
			struct unwind_rule same = tabled_file_rule(file, at);

			if (same.kind == UNWIND_CLONE)
				same.kind = rule.kind;
			assert_memory_equal(&same, &rule, sizeof(rule));
		}
		rows++;
	}
	dwarf_cfi_end(cfi);
	return rows;
}

static void every_row_of_debians_libraries_agrees_with_libdw(void **state)
{
	(void)state;
	assert_true(check_file("/lib/x86_64-linux-gnu/libc.so.6") > 20000);
	assert_true(check_file("/lib/x86_64-linux-gnu/libstdc++.so.6") > 20000);
	assert_true(check_file("/usr/bin/python3") > 20000);
}

static void every_row_of_arm64s_libc_agrees_with_libdw(void **state)
{
	(void)state;
	assert_true(check_file("/usr/aarch64-linux-gnu/lib/libc.so.6") > 10000);
}

static void realigned_frames_agree_with_libdw(void **state)
{
	(void)state;
	fixture_shell("gcc -O2 -pthread -o awkward $SAMPLES/awkward.c");
	assert_true(check_file("awkward") > 20);
}

static void assert_same_rules(const struct tabled_file *a, const struct tabled_file *b)
{
	struct cursor text = image_read_section(a->image.elf, ".text");

	assert_true(text.left > 0);
	for (uint64_t at = text.address; at < text.address + text.left; at++) {
		struct unwind_rule expected = tabled_file_rule(a, at),
				   rule = tabled_file_rule(b, at);

		if (expected.kind != UNWIND_NONE)
			assert_memory_equal(&rule, &expected, sizeof(rule));
	}
}

static void section_headers_are_not_needed(void **state)
{
	(void)state;
	fixture_shell("llvm-objcopy --strip-sections /usr/bin/python3 headless");

	scoped(tabled_file) *whole = tabled_file_open("/usr/bin/python3", NULL);
	scoped(tabled_file) *headless = tabled_file_open("headless", NULL);

	assert_null(elf_nextscn(headless->image.elf, NULL));
	assert_same_rules(whole, headless);
}

/* Only CFI can give saves_stack_pointer() its rule. */
static void debug_frame_serves_from_the_file_or_its_debug_file(void **state)
{
	static const char *const compressions[] = { "none", "zlib", "zlib-gnu" };

	(void)state;
	fixture_shell(
		"gcc -O2 -g -pthread -fno-asynchronous-unwind-tables -o framed $SAMPLES/awkward.c"
		" && strip -o stripped framed");

	scoped(tabled_file) *framed = tabled_file_open("framed", NULL);
	scoped(tabled_file) *stripped = tabled_file_open("stripped", NULL);
	uint64_t call = tabled_address_of("framed", "saves_stack_pointer") + 16;

	assert_int_equal(tabled_file_rule(framed, call).kind, UNWIND_INDIRECT);
	assert_int_equal(tabled_file_rule(stripped, call).kind, UNWIND_NONE);
	for (size_t i = 0; i < COUNT_OF(compressions); i++) {
		fixture_shell("objcopy --only-keep-debug --compress-debug-sections=%s framed debug",
			      compressions[i]);

		scoped(tabled_file) *joined = tabled_file_open("stripped", "debug");

		assert_same_rules(framed, joined);
	}
}

static void function_starts_come_from_fdes_and_never_from_a_neighbour(void **state)
{
	(void)state;
	fixture_shell("gcc -O2 -pthread -o awkward $SAMPLES/awkward.c");

	scoped(tabled_file) *file = tabled_file_open("awkward", NULL);
	uint64_t first = tabled_address_of("awkward", "main");
	uint64_t bare = tabled_address_of("awkward", "frame_dummy");
	uint64_t addresses[] = { 0, first, first + 20, bare + 4, UINT64_MAX }, starts[5];
	uint64_t expected[] = { 0, first, first, bare + 4, UINT64_MAX };

	table_function_starts(file->image.elf, addresses, COUNT_OF(addresses), starts);
	assert_memory_equal(starts, expected, sizeof(starts));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_row_of_debians_libraries_agrees_with_libdw),
		cmocka_unit_test(every_row_of_arm64s_libc_agrees_with_libdw),
		cmocka_unit_test(realigned_frames_agree_with_libdw),
		cmocka_unit_test(section_headers_are_not_needed),
		cmocka_unit_test(debug_frame_serves_from_the_file_or_its_debug_file),
		cmocka_unit_test(function_starts_come_from_fdes_and_never_from_a_neighbour),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
