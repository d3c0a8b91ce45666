#include "collector/runtimes/jit/code_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/stack.h"
#include "base/clock.h"
#include "object_fixture.h"
#include "unit.h"

#define NOW UINT64_MAX

static const struct code_dialect plain;
static const struct code_format *format;
static struct code_owner owner;
static struct code_log code_log;
static int result;

static int set_up(void **state)
{
	(void)state;
	fixture_shell("rm -f code other && touch code");
	format = &perf_map_format;
	owner = (struct code_owner){ geteuid(), 0, UINT64_MAX };
	code_log_clear(&code_log);
	code_log = (struct code_log){ .dialect = &plain, .limit_bytes = 1 << 20 };
	return 0;
}

/* Returns the file's new size. */
static uint64_t append_bytes(const void *bytes, size_t size)
{
	auto_close int fd = open("code", O_WRONLY | O_APPEND | O_CLOEXEC);

	assert_int_equal(write(fd, bytes, size), size);
	return lseek(fd, 0, SEEK_CUR);
}

static uint64_t append(const char *text)
{
	return append_bytes(text, strlen(text));
}

static void answer(struct code_answers *answers)
{
	auto_close int fd = open("code", O_PATH | O_CLOEXEC);

	result = code_log_answer(&code_log, fixture.spawner, fd, format, &owner, answers);
}

/* Gives "name", "name file:line" or "". */
static const char *name_between(uint64_t address, uint64_t from_bytes, uint64_t until_bytes)
{
	static char text[256];
	struct code_answers answers = { 0 };

	array_push(&answers.questions,
		   (struct code_question){ frame_generated(1, address), from_bytes,
					   .until_bytes = until_bytes });
	answer(&answers);

	const struct object_line *line = answers.questions.items[0].line;

	snprintf(text, sizeof(text), "%s", line ? line->name : "");
	if (line && line->line)
		snprintf(text, sizeof(text), "%s %s:%u", line->name, line->file, line->line);
	code_answers_clear(&answers);
	return text;
}

static const char *name_of(uint64_t address)
{
	return name_between(address, NOW, NOW);
}

static void lines_are_read_as_runtimes_write_them(void **state)
{
	(void)state;
	append("1000 10 plain\n0x0000000000002000 0x10 two  words\r\n\n"
	       "3000\t10\ttabs\nnot a line\n4000 10\n5000 0 empty\n-1 10 negative\n"
	       "6000 fffffffffffffff vast\n7000 10 \033[2J\xff\n");
	assert_string_equal(name_of(0x1000), "plain");
	assert_string_equal(name_of(0x100f), "plain");
	assert_string_equal(name_of(0x1010), "");
	assert_string_equal(name_of(0x2000), "two  words");
	assert_string_equal(name_of(0x3000), "tabs");
	for (uint64_t address = 0x4000; address <= 0x6000; address += 0x1000)
		assert_string_equal(name_of(address), "");
	assert_string_equal(name_of(0x7000), "?[2J?");
}

static void a_half_written_line_waits_for_its_end(void **state)
{
	(void)state;
	append("1000 10 hal");
	assert_string_equal(name_of(0x1000), "");
	append("f\n");
	assert_string_equal(name_of(0x1000), "half");
}

static void the_end_of_an_overlong_line_is_no_line(void **state)
{
	static char filler[CODE_MAX_TEXT_BYTES + 1];

	(void)state;
	append(memset(filler, 'x', CODE_MAX_TEXT_BYTES));
	append("1000 10 tail\n2000 10 next\n");
	assert_string_equal(name_of(0x1000), "");
	assert_string_equal(name_of(0x2000), "next");
}

static void a_rewritten_file_is_read_anew(void **state)
{
	(void)state;
	append("1000 10 old\n2000 10 kept\n3000 10 dropped\n");
	assert_string_equal(name_of(0x1000), "old");
	fixture_shell("printf '1000 10 a much longer name than before\\n2000 10 kept\\n' >code");
	/* Its sample may be from before the change. */
	assert_string_equal(name_of(0x1000), "");
	assert_string_equal(name_of(0x1000), "a much longer name than before");
	assert_string_equal(name_between(0x2000, 0, NOW), "kept");
	assert_string_equal(name_of(0x3000), "");
}

static void a_snapshot_is_read_anew_even_if_its_end_is_the_same(void **state)
{
	(void)state;
	code_log.is_snapshot = true;
	fixture_shell("{ echo 1000 10 one; seq 300; } >code && touch -d '1 second ago' code");
	assert_string_equal(name_of(0x1000), "one");
	fixture_shell("{ echo 2000 10 two; seq 300; } >code");
	assert_string_equal(name_of(0x2000), "two");
	assert_string_equal(name_of(0x1000), "");
}

static void another_processes_file_is_refused(void **state)
{
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

	(void)state;
	append("1000 10 name\n");
	owner.from_unix_ns = now_ns + 60 * NS_PER_S;
	assert_string_equal(name_of(0x1000), "");
	assert_int_equal(result, -EPERM);
	owner = (struct code_owner){ geteuid(), 0, now_ns - 60 * NS_PER_S };
	assert_string_equal(name_of(0x1000), "");
	owner.until_unix_ns = UINT64_MAX;
	assert_string_equal(name_of(0x1000), "name");
	fixture_shell("ln code other");
	assert_string_equal(name_of(0x1000), "");
}

static void a_long_map_keeps_its_newest_code_within_the_limit(void **state)
{
	(void)state;
	fixture_shell("seq 40000 | sed 's/.*/&0 10 f&/' >code");
	assert_string_equal(name_of(0x400000), "f40000");
	assert_in_range(code_index_size_bytes(&code_log.index), 1 << 19, 1 << 20);
	assert_string_equal(name_of(0x10), "");
}

/* The model knows, for each byte, which function it was part of after each line. */
static void an_address_has_the_name_that_it_had_when_it_was_sampled(void **state)
{
	enum {
		BYTES = 64,
		LINES = 60,
		QUESTIONS = 400
	};

	for (unsigned seed = 1; seed <= 20; seed++) {
		int holder[LINES + 1][BYTES] = { 0 }, line_of[QUESTIONS][2];
		uint64_t sizes[LINES + 1] = { 0 };
		struct code_answers answers = { 0 };
		unsigned named = 0;

		set_up(state);
		srandom(seed);
		for (int line = 1; line <= LINES; line++) {
			uint64_t start = random_below(BYTES - 8), end = start + 1 + random_below(8);
			auto_free char *text = xasprintf("%lx %lx %d\n", start, end - start, line);

			sizes[line] = append(text);
			memcpy(holder[line], holder[line - 1], sizeof(holder[0]));
			for (uint64_t i = start; i < end; i++)
				for (int j = 0; j < BYTES; j++)
					if (holder[line][j] == holder[line - 1][i])
						holder[line][j] = 0;
			for (uint64_t i = start; i < end; i++)
				holder[line][i] = line;
		}
		for (int i = 0; i < QUESTIONS; i++) {
			int from = 1 + (int)random_below(LINES - 3),
			    until = from + (int)random_below(4);

			line_of[i][0] = from;
			line_of[i][1] = until;
			array_push(&answers.questions,
				   (struct code_question){ frame_generated(i, random_below(BYTES)),
							   sizes[from],
							   .until_bytes = sizes[until] });
		}
		answer(&answers);
		array_foreach(question, &answers.questions) {
			const int *span = line_of[(question->frame ^ FRAME_GENERATED_BIT) >>
						  FRAME_ADDRESS_BITS];
			uint64_t address = question->frame & FRAME_ADDRESS_MASK;
			int first = holder[span[0]][address];

			if (first && first == holder[span[1]][address])
				assert_non_null(question->line);
			for (int line = span[0]; question->line && line <= span[1]; line++)
				if (holder[line][address])
					assert_int_equal(strtol(question->line->name, NULL, 10),
							 holder[line][address]);
			named += question->line != NULL;
		}
		assert_true(named > QUESTIONS / 4);
		code_answers_clear(&answers);
	}
}

/* @words are the record's fields after its prefix. */
static uint64_t append_record(uint32_t type, const uint64_t *words, size_t count, const void *rest,
			      size_t rest_size)
{
	uint32_t prefix[] = { type, 16 + count * 8 + rest_size, 0, 0 };

	append_bytes(prefix, sizeof(prefix));
	append_bytes(words, count * 8);
	return append_bytes(rest, rest_size);
}

static uint64_t write_jitdump(void)
{
	static const char lines[] = "\x00\x10\0\0\0\0\0\0\x07\0\0\0\0\0\0\0a.js\0"
				    "\x08\x10\0\0\0\0\0\0\x09\0\0\0\x01\0\0\0\xff";

	format = &jitdump_format;
	append_bytes((uint32_t[10]){ 0x4a695444, 1, 40 }, 40);
	append_record(2, (uint64_t[]){ 0x1000, 2 }, 2, lines, sizeof(lines));
	append_record(4, (uint64_t[3]){ 0 }, 3, "", 0);
	append_record(0, (uint64_t[]){ 0, 0x1000, 0x1000, 16, 1 }, 5, "lined\0code", 10);
	append_record(99, (uint64_t[1]){ 0 }, 1, "", 0);
	return append_record(0, (uint64_t[]){ 0, 0x2000, 0x2000, 16, 2 }, 5, "bare", 5);
}

static void a_jitdump_gives_names_lines_and_moves(void **state)
{
	(void)state;
	write_jitdump();
	assert_string_equal(name_of(0x1007), "lined a.js:7");
	assert_string_equal(name_of(0x1008), "lined a.js:9");
	assert_string_equal(name_of(0x2000), "bare");
	append_record(1, (uint64_t[]){ 0, 0x3000, 0x1000, 0x3000, 16, 1 }, 6, "", 0);
	assert_string_equal(name_of(0x3008), "lined a.js:9");
	assert_string_equal(name_of(0x1008), "");
}

static void a_jitdump_gives_no_name_that_is_cut(void **state)
{
	auto_free char *name = xasprintf("%*s", CODE_MAX_TEXT_BYTES, "long");

	(void)state;
	write_jitdump();
	append_record(0, (uint64_t[]){ 0, 0x4000, 0x4000, 16, 3 }, 5, name, strlen(name) + 1);
	assert_string_equal(name_of(0x4000), "");
	assert_string_equal(name_of(0x2000), "bare");
}

static void a_jitdump_can_be_read_after_any_byte(void **state)
{
	uint64_t size = write_jitdump();
	auto_buffer whole = { 0 };

	(void)state;
	assert_int_equal(buffer_read_file(&whole, "code", size), 0);
	assert_int_equal(truncate("code", 0), 0);
	for (size_t i = 0; i < size; i++) {
		assert_string_equal(name_of(0x2000), "");
		assert_int_equal(result, 0);
		append_bytes(whole.data + i, 1);
	}
	assert_string_equal(name_of(0x1000), "lined a.js:7");
	assert_string_equal(name_of(0x2000), "bare");
}

static void a_damaged_jitdump_never_fails_its_worker(void **state)
{
	srandom(1);
	for (int round = 0; round < 100; round++) {
		set_up(state);

		uint64_t size = write_jitdump();
		auto_close int fd = open("code", O_WRONLY | O_CLOEXEC);

		for (int i = 0; i < 3; i++)
			assert_int_equal(pwrite(fd, &(long){ random() }, 1, random_below(size)), 1);
		name_of(0x1008);
		assert_int_equal(result, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(lines_are_read_as_runtimes_write_them, set_up),
		cmocka_unit_test_setup(a_half_written_line_waits_for_its_end, set_up),
		cmocka_unit_test_setup(the_end_of_an_overlong_line_is_no_line, set_up),
		cmocka_unit_test_setup(a_rewritten_file_is_read_anew, set_up),
		cmocka_unit_test_setup(a_snapshot_is_read_anew_even_if_its_end_is_the_same, set_up),
		cmocka_unit_test_setup(another_processes_file_is_refused, set_up),
		cmocka_unit_test_setup(a_long_map_keeps_its_newest_code_within_the_limit, set_up),
		cmocka_unit_test(an_address_has_the_name_that_it_had_when_it_was_sampled),
		cmocka_unit_test_setup(a_jitdump_gives_names_lines_and_moves, set_up),
		cmocka_unit_test_setup(a_jitdump_gives_no_name_that_is_cut, set_up),
		cmocka_unit_test_setup(a_jitdump_can_be_read_after_any_byte, set_up),
		cmocka_unit_test(a_damaged_jitdump_never_fails_its_worker),
	};

	return cmocka_run_group_tests_name("code_log", tests, fixture_setup, fixture_teardown);
}
