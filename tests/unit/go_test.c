/* Go programs against the runtime's own tracebacks. $GO names another toolchain than Debian's. */
#include <signal.h>

#include "base/buffer.h"
#include "table_fixture.h"
#include "tracer.h"
#include "worker/symbols/go_symbols.h"

struct observation {
	struct tabled_file *file;
	struct go_table table;
	struct buffer stack;
	size_t samples, whole, crossings;
};

/* Most of the time goes into compiling the standard library, and much of that into collecting the
 * compiler's garbage. */
static void build(const char *environment, const char *arguments)
{
	fixture_shell("cp $SAMPLES/gopher*.go . && env -u GOROOT GOCACHE=${DWELL_BUILD:-$PWD}/go "
		      "GOGC=800 GOFLAGS= %s "
		      "${GO:-/usr/lib/go-1.19/bin/go} build -p 2 -o gopher %s gopher.go",
		      environment, arguments);
}

static void describe(const struct observation *seen, const struct traced_frame *frame,
		     struct buffer *out)
{
	struct object_line lines[16];

	if (!strstr(frame->path, "/gopher"))
		return;
	array_foreach(segment, &seen->file->image.segments) {
		uint64_t address = frame->offset - segment->p_offset + segment->p_vaddr;

		if (segment->p_type != PT_LOAD ||
		    frame->offset - segment->p_offset >= segment->p_filesz)
			continue;

		size_t count = go_symbols_resolve(&seen->table, address, lines, COUNT_OF(lines));

		for (size_t i = 0; i < count; i++)
			buffer_printf(out, "%s %s:%u\n", lines[i].name, lines[i].file,
				      lines[i].line);
	}
}

static int observe(const struct traced_stop *stop, void *context)
{
	struct observation *seen = context;
	auto_buffer stack = {};

	if (stop->signal != SIGUSR2 && stop->signal != SIGPROF)
		return stop->signal;
	buffer_extend(&stack, 0);
	for (size_t i = 0; i < stop->count; i++)
		describe(seen, &stop->frames[i], stop->signal == SIGUSR2 ? &seen->stack : &stack);
	if (stop->signal == SIGPROF) {
		seen->samples++;
		seen->whole += stop->is_whole;
		seen->crossings += strstr(stack.data, "runtime.goexit") &&
				   (strstr(stack.data, "runtime.systemstack ") ||
				    strstr(stack.data, "runtime.asmcgocall "));
		if (!stop->is_whole)
			print_message("truncated after %s",
				      stack.size ? (char *)memrchr(stack.data, ' ', stack.size) + 1
						 : "C code\n");
	}
	return 0;
}

static void check_program(const char *environment, const char *arguments)
{
	build(environment, arguments);

	scoped(tabled_file) *file = tabled_file_open("gopher", NULL);
	struct observation seen = { .file = file };

	assert_true(go_table_find(&seen.table, &file->image));
	trace_program("./gopher", false, observe, &seen);

	const char *stop = strstr(seen.stack.data, "main.stop ");
	const char *truth = fixture_shell("cat output");

	assert_non_null(stop);
	assert_non_null(strstr(truth, "main.middle "));
	assert_memory_equal(strchr(stop, '\n') + 1, truth, strlen(truth));
	buffer_clear(&seen.stack);
	print_message("%zu of %zu samples whole\n", seen.whole, seen.samples);
	assert_true(seen.samples > 50);
	assert_true(seen.crossings > 0);
	assert_in_range(seen.whole, seen.samples * 98 / 100, seen.samples);
}

static void stripped_program_has_the_runtimes_own_stacks(void **state)
{
	(void)state;
	check_program("CGO_ENABLED=0", "-ldflags='-s -w'");
}

static void position_independent_program_has_the_runtimes_own_stacks(void **state)
{
	(void)state;
	check_program("CGO_ENABLED=0", "-buildmode=pie -ldflags='-s -w'");
}

static void stacks_lead_from_c_back_into_go(void **state)
{
	(void)state;
	check_program("CGO_ENABLED=1 CC=gcc", "gopher_cgo.go");
}

static void table_is_found_where_a_c_linker_has_merged_it(void **state)
{
	(void)state;
	check_program("CGO_ENABLED=1 CC=gcc",
		      "-buildmode=pie -ldflags='-s -w -extldflags=-fuse-ld=lld' gopher_cgo.go");
}

static void worker_names_stripped_go_with_lines(void **state)
{
	(void)state;
	build("CGO_ENABLED=0", "");
	fixture_shell("strip -o stripped gopher");

	scoped(fixture_file) *file = fixture_open("stripped");

	assert_string_equal(fixture_describe(file, fixture_offset_of("gopher", "main.stop")),
			    "main.stop gopher.go:21");
}

/* Go's linker writes the same frames into .debug_frame, which readelf can read. */
static void arm64_frames_agree_with_the_linkers_cfi(void **state)
{
	(void)state;
	build("CGO_ENABLED=0 GOARCH=arm64", "");

	scoped(tabled_file) *file = tabled_file_open("gopher", NULL);
	char *rows = (char *)fixture_shell(
		"readelf -wF gopher | sed -n 's/^\\([0-9a-f]*\\) sp+\\([0-9]*\\) .*/\\1 \\2/p'");
	size_t checked = 0, others = 0;

	for (char *row = strtok(rows, "\n"); row; row = strtok(NULL, "\n")) {
		uint64_t address = strtoull(row, &row, 16);
		long depth = strtol(row, NULL, 10);
		struct unwind_rule rule =
			address ? tabled_file_rule(file, address) : (struct unwind_rule){};

		if (rule.kind != UNWIND_OFFSET) {
			others++;
			continue;
		}
		assert_int_equal(rule.cfa_offset, depth);
		assert_int_equal(UNWIND_PLACE_OF(&rule, UNWIND_SAVED_RA),
				 depth ? UNWIND_AT_SP : UNWIND_UNCHANGED);
		assert_int_equal(rule.saved_offset[UNWIND_SAVED_RA], 0);
		checked++;
	}
	assert_true(checked > 3000 && others < checked / 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stripped_program_has_the_runtimes_own_stacks),
		cmocka_unit_test(position_independent_program_has_the_runtimes_own_stacks),
		cmocka_unit_test(stacks_lead_from_c_back_into_go),
		cmocka_unit_test(table_is_found_where_a_c_linker_has_merged_it),
		cmocka_unit_test(worker_names_stripped_go_with_lines),
		cmocka_unit_test(arm64_frames_agree_with_the_linkers_cfi),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
