#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/kernel/kallsyms.h"
#include "object_fixture.h"

#define TEXT UINT64_C(0xffffffff81000000)
/* Away from where kernels put the real BPF programs, which are listed too. */
#define MODULES UINT64_C(0xffffeeee00000000)

static const char kernel[] = "0000000000001000 A cpu_number\n"
			     "ffffffff81000000 T _stext\n"
			     "ffffffff81000000 T startup\n"
			     "ffffffff81000000 T _text\n"
			     "ffffffff810000f0 t __pfx___do_sys_getpid\n"
			     "ffffffff81000100 t __do_sys_getpid\n"
			     "ffffffff81000100 T __ia32_sys_getpid\n"
			     "ffffffff81000100 T __x64_sys_getpid\n"
			     "ffffffff81000200 T __sched_text_start\n"
			     "ffffffff81000200 t __schedule\n"
			     "ffffffff81000300 W last\n"
			     "ffffffff81000400 T _etext\n"
			     "ffffffff82000000 D jiffies\n"
			     "ffffffff83000000 T start_kernel\n";

static void write_proc(const char *symbols, const char *modules)
{
	fixture_shell("printf '%s%s' >kallsyms && printf '%s' >modules", kernel, symbols, modules);
}

static struct kallsyms *load(const char *directory)
{
	struct kallsyms *kallsyms = NULL;

	assert_int_equal(kallsyms_load(directory, &kallsyms), 0);
	return kallsyms;
}

static const char *describe(const struct kallsyms *kallsyms, uint64_t address)
{
	static char text[256];
	struct kernel_symbol symbol;

	if (!kallsyms_find(kallsyms, address, &symbol))
		return "";
	snprintf(text, sizeof(text), "%s %s+%jx", symbol.name, symbol.module,
		 (uintmax_t)symbol.offset);
	return text;
}

static void settle(struct kallsyms *kallsyms)
{
	while (kallsyms_is_busy(kallsyms)) {
		assert_int_equal(
			poll(&(struct pollfd){ kallsyms_fd(kallsyms), POLLIN, 0 }, 1, 60000), 1);
		kallsyms_advance(kallsyms);
	}
}

static const char *describe_afresh(struct kallsyms *kallsyms, uint64_t address)
{
	kallsyms_refresh(kallsyms, &address, 1);
	settle(kallsyms);
	return describe(kallsyms, address);
}

static struct kallsyms *load_with_old_module(void)
{
	write_proc("ffffeeee00000000 t before\t[old]\n", "old 4096 0 - Live 0xffffeeee00000000\n");
	return load(".");
}

static void replace_module(void)
{
	write_proc("ffffeeee00000000 t after\t[new]\n", "new 4096 0 - Live 0xffffeeee00000000\n");
}

static void kernel_text_is_named_and_nothing_beyond(void **state)
{
	write_proc("", "");

	scoped(kallsyms) *kallsyms = load(".");

	(void)state;
	assert_string_equal(describe(kallsyms, TEXT - 1), "");
	assert_string_equal(describe(kallsyms, TEXT), "startup +0");
	assert_string_equal(describe(kallsyms, TEXT + 0x1ff), "__x64_sys_getpid +1ff");
	assert_string_equal(describe(kallsyms, TEXT + 0x200), "__schedule +200");
	assert_string_equal(describe(kallsyms, TEXT + 0x3ff), "last +3ff");
	assert_string_equal(describe(kallsyms, TEXT + 0x400), "");
	assert_string_equal(describe(kallsyms, TEXT + 0x2000000), "");
}

static void hidden_addresses_cost_only_the_names(void **state)
{
	static const char *const directories[] = { ".", "missing" };

	(void)state;
	write_proc("ffffeeee00000000 t first\t[one]\n", "one 4096 0 - Live 0x0000000000000000\n");
	fixture_shell("sed -i 's/^[0-9a-f]*/0000000000000000/' kallsyms");
	for (size_t i = 0; i < COUNT_OF(directories); i++) {
		scoped(kallsyms) *kallsyms = load(directories[i]);
		struct kernel_symbol symbol;

		assert_true(kallsyms_are_hidden(kallsyms));
		kallsyms_refresh(kallsyms, (uint64_t[]){ TEXT, MODULES }, 2);
		assert_false(kallsyms_is_busy(kallsyms));
		assert_false(kallsyms_find(kallsyms, 0, &symbol));
		assert_false(kallsyms_find(kallsyms, TEXT, &symbol));
		assert_int_equal(kallsyms_find_span(kallsyms, "__schedule").end, 0);
	}
}

static void module_is_named_within_its_range(void **state)
{
	write_proc("ffffeeee00000100 t second\t[one]\n"
		   "ffffeeee00000000 t first\t[one]\n"
		   "ffffeeee00000200 d table\t[one]\n"
		   "ffffeeee00001010 t other\t[two]\n"
		   "ffffeeee00002000 t ftrace_trampoline\t[__builtin__ftrace]\n"
		   "ffffeeee00010000 t tail\t[three]\n",
		   "two 8192 0 - Live 0xffffeeee00001000\n"
		   "one 16384 1 two, Live 0xffffeeee00000000 (OE)\n"
		   "three 4096 0 - Live 0xffffeeee00010000\n");

	scoped(kallsyms) *kallsyms = load(".");

	(void)state;
	assert_string_equal(describe(kallsyms, MODULES + 0xff), "first one+ff");
	assert_string_equal(describe(kallsyms, MODULES + 0x100), "second one+100");
	assert_string_equal(describe(kallsyms, MODULES + 0x200), "");
	assert_string_equal(describe(kallsyms, MODULES + 0x1000), "");
	assert_string_equal(describe(kallsyms, MODULES + 0x1010), "other two+10");
	assert_string_equal(describe(kallsyms, MODULES + 0x2010), "");
	assert_string_equal(describe(kallsyms, MODULES + 0x10fff), "tail three+fff");
	assert_string_equal(describe(kallsyms, MODULES + 0x11000), "");
}

static void names_are_read_again_only_for_a_new_module(void **state)
{
	scoped(kallsyms) *kallsyms = load_with_old_module();

	(void)state;
	fixture_shell("sed -i s/before/unread/ kallsyms");
	assert_string_equal(describe_afresh(kallsyms, MODULES), "before old+0");
	replace_module();
	kallsyms_refresh(kallsyms, &(uint64_t){ TEXT }, 1);
	assert_false(kallsyms_is_busy(kallsyms));
	assert_string_equal(describe_afresh(kallsyms, MODULES + 0x5000), "");
	assert_string_equal(describe(kallsyms, MODULES), "before old+0");
	assert_string_equal(describe_afresh(kallsyms, MODULES), "after new+0");
	assert_string_equal(describe(kallsyms, TEXT), "startup +0");
}

/* Reading a FIFO lasts until it has been written, which is after these calls have returned. */
static void slow_reading_holds_up_no_call_and_gives_no_old_name(void **state)
{
	scoped(kallsyms) *kallsyms = load_with_old_module();

	(void)state;
	replace_module();
	fixture_shell("mv kallsyms later && mkfifo kallsyms");
	alarm(60);
	for (int batch = 0; batch < 2; batch++) {
		kallsyms_refresh(kallsyms, &(uint64_t){ MODULES }, 1);
		kallsyms_advance(kallsyms);
		assert_true(kallsyms_is_busy(kallsyms));
		assert_string_equal(describe(kallsyms, MODULES), "");
		assert_string_equal(describe(kallsyms, TEXT), "startup +0");
	}
	fixture_shell("cat later >kallsyms && rm kallsyms");
	alarm(0);
	settle(kallsyms);
	assert_string_equal(describe(kallsyms, MODULES), "after new+0");
}

static void failed_reading_leaves_no_old_name_and_is_tried_again(void **state)
{
	scoped(kallsyms) *kallsyms = load_with_old_module();

	(void)state;
	replace_module();
	fixture_shell("rm kallsyms");
	assert_string_equal(describe_afresh(kallsyms, MODULES), "");
	replace_module();
	assert_string_equal(describe_afresh(kallsyms, MODULES), "after new+0");
}

static void unloaded_module_keeps_its_names_for_one_batch(void **state)
{
	scoped(kallsyms) *kallsyms = load_with_old_module();

	(void)state;
	write_proc("", "");
	assert_string_equal(describe_afresh(kallsyms, MODULES), "before old+0");
	assert_string_equal(describe_afresh(kallsyms, MODULES), "");
	kallsyms_refresh(kallsyms, &(uint64_t){ MODULES }, 1); /* to be freed while it is busy */
}

static void every_function_of_this_kernel_is_found(void **state)
{
	scoped(kallsyms) *kallsyms = load("/proc");
	auto_free char *unique = xstrdup(
		fixture_shell("sed -n '/ _stext$/,/ _etext$/p' /proc/kallsyms | uniq -uw 16 | "
			      "grep ' [tT] [a-z]' | cut -d ' ' -f 1,3"));
	size_t count = 0;

	(void)state;
	for (char *rest = unique, *name; *rest; count++) {
		uint64_t address = strtoull(strsep(&rest, "\n"), &name, 16);
		struct kernel_symbol symbol;

		assert_true(kallsyms_find(kallsyms, address, &symbol));
		assert_string_equal(symbol.name, name + 1);
	}
	assert_true(count > 10000);
}

static void bpf_program_is_named_over_its_real_length(void **state)
{
	static const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	scoped(kallsyms) *kallsyms = load("/proc");
	auto_close int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "newcomer", "Dual MIT/GPL",
					  code, COUNT_OF(code), NULL);
	uint64_t start = 0;
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&start };

	(void)state;
	if (fd < 0)
		fail_msg("this test needs the privilege to load a BPF program");
	assert_int_equal(bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }), 0);
	assert_non_null(strstr(describe_afresh(kallsyms, start), "_newcomer bpf+0"));
	assert_non_null(
		strstr(describe(kallsyms, start + info.jited_prog_len - 1), "_newcomer bpf"));
	assert_string_equal(describe(kallsyms, start + info.jited_prog_len), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernel_text_is_named_and_nothing_beyond),
		cmocka_unit_test(hidden_addresses_cost_only_the_names),
		cmocka_unit_test(module_is_named_within_its_range),
		cmocka_unit_test(names_are_read_again_only_for_a_new_module),
		cmocka_unit_test(slow_reading_holds_up_no_call_and_gives_no_old_name),
		cmocka_unit_test(failed_reading_leaves_no_old_name_and_is_tried_again),
		cmocka_unit_test(unloaded_module_keeps_its_names_for_one_batch),
		cmocka_unit_test(every_function_of_this_kernel_is_found),
		cmocka_unit_test(bpf_program_is_named_over_its_real_length),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
