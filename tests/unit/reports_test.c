#include <glib.h>

#include "profile/lengths.h"
#include "sample_profiles.h"
#include "server/render/amount.h"
#include "server/render/layout.h"
#include "server/render/report.h"

#define MS INT64_C(1000000)

static char *print(const char *format, const char *report, struct rendering rendering)
{
	struct buffer out = { 0 };

	rendering.type = rendering.type ?: profile_type_find("cpu");
	rendering.report = report ? report_find(report) : NULL;
	assert_int_equal(format_find(format)->render(&rendering, &out), 0);
	return out.data ?: xstrdup("");
}

#define assert_prints(format, report, rendering, expected)                                         \
	({                                                                                         \
		auto_free char *printed_ = print(format, report, rendering);                       \
		assert_string_equal(printed_, expected);                                           \
	})

static struct profile *small_profile(void)
{
	struct profile *profile = profile_new();

	sample_add(profile, "main@/bin/a parse@/bin/a parse@/bin/a read@/lib/c.so",
		   "pid=7 tid=8 comm=a thread=t cpu=1", 600 * MS);
	sample_add(profile, "main@/bin/a parse@/bin/a", "pid=7 tid=7 comm=a thread=a cpu=0",
		   100 * MS);
	sample_add(profile, "main@/bin/a read@/lib/c.so", "pid=7 tid=7 comm=a thread=a cpu=0",
		   299 * MS);
	sample_add(profile, "[truncated] main@/bin/b", "pid=9 tid=9 comm=b thread=b cpu=0", 1 * MS);
	return profile;
}

static void text_has_a_title_aligned_rows_and_the_comments(void **state)
{
	scoped(profile) *profile = small_profile();
	struct rendering rendering = { .profile = profile };

	(void)state;
	profile_add_comment(profile, "Covers a second.");
	assert_prints("text", NULL, rendering,
		      "Total cpu: 1.00 s in 4 samples\n\n"
		      "   Self      %    Total      %  Function     Module\n"
		      " 899 ms  89.9%   899 ms  89.9%  read         c.so\n"
		      " 100 ms  10.0%   700 ms  70.0%  parse        a\n"
		      "1.00 ms   0.1%   1.00 s   100%  main         [several]\n"
		      "      0         1.00 ms   0.1%  [truncated]\n\n"
		      "Covers a second.\n");
}

static void the_tree_indents_where_it_branches_and_the_hot_path_follows_the_heaviest(void **state)
{
	scoped(profile) *profile = small_profile();
	struct rendering rendering = { .profile = profile };
	auto_free char *tree = print("text", "tree", rendering);

	(void)state;
	assert_contains(tree, "     0         999 ms  99.9%  main      [several]\n"
			      "100 ms  10.0%  700 ms  70.0%  ├ parse   a\n"
			      "     0         600 ms  60.0%  │ parse   a\n"
			      "600 ms  60.0%  600 ms  60.0%  │ read    c.so\n"
			      "299 ms  29.9%  299 ms  29.9%  └ read    c.so\n\n");
	sample_add(profile, "main@/bin/a parse@/bin/a", "comm=a", 501 * MS);
	assert_prints("csv", "hotpath", rendering,
		      "self_ns,total_ns,depth,function,module\n"
		      "0,1501000000,0,[all],\n"
		      "0,1500000000,1,a,\n"
		      "0,1500000000,2,main,[several]\n"
		      "601000000,1201000000,3,parse,/bin/a\n");
}

static void csv_has_callers_modules_and_labels(void **state)
{
	scoped(profile) *profile = small_profile();
	struct rendering rendering = { .profile = profile };
	auto_free char *callers = print("csv", "callers", rendering);

	(void)state;
	assert_contains(callers, "\n100000000,700000000,parse,self,parse,/bin/a\n"
				 ",700000000,parse,caller,main,[several]\n"
				 ",600000000,parse,caller,parse,/bin/a\n"
				 ",600000000,parse,callee,parse,/bin/a\n"
				 ",600000000,parse,callee,read,/lib/c.so\n");
	assert_prints(
		"csv", "modules", rendering,
		"self_ns,total_ns,module\n899000000,899000000,/lib/c.so\n"
		"100000000,999000000,/bin/a\n1000000,1000000,/bin/b\n0,1000000,[truncated]\n");
	assert_prints("csv", "threads", rendering,
		      "total_ns,tid,thread,pid,comm\n600000000,8,t,7,a\n399000000,7,a,7,a\n"
		      "1000000,9,b,9,b\n");
	assert_prints("csv", "cpus", rendering, "total_ns,cpu\n400000000,0\n600000000,1\n");
}

static void two_builds_compare_by_name(void **state)
{
	scoped(profile) *profile = profile_new(), *base = profile_new();
	struct rendering rendering = { .profile = profile, .base = base };

	(void)state;
	sample_add(base, "main@/old gone@/old", "pid=1 comm=a", 5);
	sample_add(base, "main@/old kept@/old", "pid=1 comm=a", 10);
	sample_add(profile, "main@/new kept@/new", "pid=2 comm=a", 12);
	sample_add(profile, "main@/new added@/new", "pid=2 comm=a", 1);
	assert_prints("folded", NULL, rendering,
		      "a;main;added 0 1\na;main;gone 5 0\na;main;kept 10 12\n");
	assert_prints(
		"csv", "functions", rendering,
		"self_ns,self_base_ns,self_change_ns,total_ns,total_base_ns,total_change_ns,"
		"function,module,file,self_is_noise,total_is_noise\n"
		"0,5,-5,0,5,-5,gone,/old,,false,false\n12,10,2,12,10,2,kept,/new,,false,false\n"
		"1,0,1,1,0,1,added,/new,,false,false\n0,0,0,13,15,-2,main,/new,,false,false\n");
	assert_prints("text", "processes", rendering,
		      "Total cpu: 15 ns → 13 ns (-2 ns, -13.3%)\n\n"
		      "Total  Change  Process\n13 ns   -2 ns  a\n");
}

static void a_saved_difference_is_drawn_as_a_difference(void **state)
{
	scoped(profile) *profile = profile_new();

	(void)state;
	sample_add(profile, "main more", "", 3);
	sample_add(profile, "main less", "", -1);
	profile_add_comment(profile, "Saved.");

	auto_free char *svg = print("svg", NULL, (struct rendering){ .profile = profile });

	assert_contains(svg, "width=\"25.000000%\" height=\"18\" data-value=\"0\" data-base=\"1\"");
	assert_contains(svg, "width=\"75.000000%\" height=\"18\" data-value=\"3\" data-base=\"0\"");
	assert_contains(svg, ">Saved.<");
}

static void a_wakers_stack_starts_with_the_waker(void **state)
{
	scoped(profile) *profile = profile_new();
	struct rendering rendering = { .profile = profile, .type = profile_type_find("wakers") };

	(void)state;
	sample_add(profile, "main@/w write@/w", "comm=reader waker_comm=writer", 1);
	sample_add(profile, "[timer] wake@[kernel]", "comm=reader waker_comm=[timer]", 2);
	sample_add(profile, "[outside]", "comm=reader waker_comm=[outside]", 3);
	sample_add(profile, "main@/main", "comm=reader waker_comm=main", 4);
	assert_prints("folded", NULL, rendering,
		      "[outside] 3\n[timer];wake 2\nmain;main 4\nwriter;main;write 1\n");
}

/* Adds @count waits of @length_ns at the site of the first sample. */
static void add_waits(struct profile *profile, int64_t count, int64_t length_ns)
{
	size_t sample_count;
	struct profile_sample site = *profile_get_samples(profile, &sample_count);
	struct label_set labels = *profile_get_labels(profile, site.labels);

	/* Other threads wait at the same site. */
	labels.values[LABEL_TID] = 1 + random() % 3;
	profile_add(profile, site.stack, &labels, count, count * length_ns);
	labels.kind = SAMPLE_LENGTH;
	labels.length_class = length_class(length_ns);
	profile_add_sample(
		profile,
		&(struct profile_sample){ site.stack, profile_intern_labels(profile, &labels),
					  count * LENGTH_COUNT_ONE, count * length_ns, length_ns });
}

/* Adds a site at which no wait has ended. */
static void add_site(struct profile *profile, const char *stack, const char *labels, int64_t weight)
{
	size_t count;

	sample_add(profile, stack, labels, weight);

	const struct profile_sample *added = &profile_get_samples(profile, &count)[count - 1];

	profile_add_sample(profile,
			   &(struct profile_sample){ added->stack, added->labels, .count = -1 });
}

static void a_rare_long_wait_stands_out_and_an_endless_one_has_no_percentiles(void **state)
{
	scoped(profile) *profile = profile_new();
	struct rendering rendering = { .profile = profile, .type = profile_type_find("offcpu") };

	(void)state;
	add_site(profile,
		 "start_thread@/libc.so.6 serve@/a put@/a pthread_mutex_lock@/libc.so.6 "
		 "futex@/libc.so.6",
		 "comm=a state=blocked reason=lock idle=false", 0);
	add_waits(profile, 980, MS);
	add_waits(profile, 19, 10 * MS);
	add_waits(profile, 1, 50 * MS);
	add_site(profile, "main@/a accept@/libc.so.6",
		 "comm=a state=blocked reason=network idle=true", 780 * MS);
	assert_prints(
		"csv", "waits", rendering,
		"total_ns,count,median_ns,p99_ns,max_ns,state,reason,idle,comm,function,file,line,note,stack\n"
		"1220000000,1000,1000000,10000000,50000000,blocked,lock,false,a,put,,,,"
		"\"start_thread;serve;put;pthread_mutex_lock;futex\"\n"
		"780000000,0,,,,blocked,network,true,a,main,,,"
		"\"no percentiles: none of these waits has ended\",\"main;accept\"\n");

	auto_free char *text = print("text", "waits", rendering);

	assert_contains(text, "Total offcpu: 2.00 s in 1000 waits\n");
	assert_contains(text,
			"1.22 s  61.0%   1000  1.00 ms  10.0 ms  50.0 ms  lock           a\n"
			"    in    pthread_mutex_lock\n    at    put  a\n    from  serve  a\n\n");
	assert_contains(text,
			"network, idle  a\n    (no percentiles: none of these waits has ended)\n");
}

static int ascending(const void *a, const void *b)
{
	return compare_numbers(*(const int64_t *)a, *(const int64_t *)b);
}

static void percentiles_err_by_a_quarter_at_most(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 20; seed++) {
		scoped(profile) *profile = profile_new();
		int64_t lengths[200];

		srandom(seed);
		add_site(profile, "main@/a", "state=blocked", 0);
		for (size_t i = 0; i < COUNT_OF(lengths); i++)
			add_waits(profile, 1,
				  lengths[i] = 100 + random() % (1000 << random() % 16));
		qsort(lengths, COUNT_OF(lengths), sizeof(*lengths), ascending);

		auto_free char *csv =
			print("csv", "waits", (struct rendering){ .profile = profile });
		g_auto(GStrv) fields = g_strsplit(strchr(csv, '\n'), ",", 0);

		assert_in_range(strtoll(fields[2], NULL, 10), lengths[99] * 3 / 4,
				lengths[99] * 5 / 4);
		assert_in_range(strtoll(fields[3], NULL, 10), lengths[197] * 3 / 4,
				lengths[197] * 5 / 4);
		assert_int_equal(strtoll(fields[4], NULL, 10), lengths[199]);
	}
}

static void text_keeps_to_its_columns_and_says_what_it_leaves_out(void **state)
{
	scoped(profile) *profile = sample_random_profile(300);
	auto_free char *name = g_strnfill(300, 'x');
	auto_free char *stack = xasprintf("main@/a 函数名%s函数名@/%s", name, name);

	(void)state;
	sample_add(profile, stack, "comm=名名名名名 pid=1 tid=1 state=blocked", 500 * MS);
	for (const struct report *report = report_table; report->name; report++)
		for (size_t columns = 80; columns <= 120; columns += 13) {
			struct rendering rendering = { profile, profile_type_find("wall"),
						       .columns = columns };
			auto_free char *text = print("text", report->name, rendering);

			for (char *rest = text; rest;)
				assert_in_range(layout_width(strsep(&rest, "\n")), 0, columns);
		}

	auto_free char *text =
		print("text", "processes", (struct rendering){ profile, .max_rows = 2 });

	assert_contains(text, "[4 others]\n");
}

static void empty_and_stackless_profiles_render_in_every_way(void **state)
{
	scoped(profile) *empty = profile_new(), *odd = profile_new();
	const struct profile *profiles[] = { empty, odd, NULL };

	(void)state;
	sample_add(odd, "", "", 7);
	sample_add(odd, "a b", "", -3);
	for (const struct format *format = format_table; format->name; format++)
		for (const struct report *report = report_table; report->name; report++)
			for (int i = 0; i < 6; i++)
				free(print(format->name, report->name,
					   (struct rendering){ profiles[i % 2],
							       .base = profiles[i / 2] }));
	assert_prints("text", "tree", (struct rendering){ .profile = empty }, "Total cpu: 0\n");
	assert_prints(
		"csv", "functions", (struct rendering){ .profile = odd },
		"self_ns,total_ns,function,module,file\n-3,-3,b,,\n0,-3,a,,\n7,,\"[no stack]\",,\n");
}

static void amounts_have_three_digits_and_shares_round_to_neither_end(void **state)
{
	(void)state;
	assert_string_equal(amount_format(999499, "nanoseconds").text, "999 us");
	assert_string_equal(amount_format(999500, "nanoseconds").text, "1.00 ms");
	assert_string_equal(amount_format(-9996, "milliseconds").text, "-10.0 s");
	assert_string_equal(amount_format(86400, "seconds").text, "24.0 h");
	assert_string_equal(amount_format_change(1536, "bytes").text, "+1.50 KiB");
	assert_string_equal(amount_format(123456, "widgets").text, "123456");
	assert_string_equal(amount_format_share(1, 100000).text, "<0.1%");
	assert_string_equal(amount_format_share(99999, 100000).text, "99.9%");
}

static void a_file_name_chooses_its_format(void **state)
{
	(void)state;
	assert_ptr_equal(format_for_path("out/dwell.pb.gz"), format_find("pprof"));
	assert_ptr_equal(format_for_path("A.SVG"), format_find("svg"));
	assert_ptr_equal(format_for_path("a.speedscope.json"), format_find("speedscope"));
	assert_null(format_for_path("a.svg/b"));
	assert_null(format_for_path(""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_has_a_title_aligned_rows_and_the_comments),
		cmocka_unit_test(
			the_tree_indents_where_it_branches_and_the_hot_path_follows_the_heaviest),
		cmocka_unit_test(csv_has_callers_modules_and_labels),
		cmocka_unit_test(two_builds_compare_by_name),
		cmocka_unit_test(a_saved_difference_is_drawn_as_a_difference),
		cmocka_unit_test(a_wakers_stack_starts_with_the_waker),
		cmocka_unit_test(a_rare_long_wait_stands_out_and_an_endless_one_has_no_percentiles),
		cmocka_unit_test(percentiles_err_by_a_quarter_at_most),
		cmocka_unit_test(text_keeps_to_its_columns_and_says_what_it_leaves_out),
		cmocka_unit_test(empty_and_stackless_profiles_render_in_every_way),
		cmocka_unit_test(amounts_have_three_digits_and_shares_round_to_neither_end),
		cmocka_unit_test(a_file_name_chooses_its_format),
	};

	return cmocka_run_group_tests_name("reports", tests, NULL, NULL);
}
