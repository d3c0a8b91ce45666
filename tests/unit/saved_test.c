#include "server/query/saved.h"

#include <errno.h>

#include "profile.pb-c.h"
#include "profile/merge.h"
#include "query_fixture.h"
#include "sample_profiles.h"
#include "server/render/gzip.h"

/* A heap profile as another tool might write it. Tests change it and then read it. */
struct foreign {
	char *strings[12];
	Pprof__ValueType types[2], *type_list[2];
	Pprof__Mapping mapping, *mapping_list[1];
	Pprof__Function function, *function_list[1];
	Pprof__Line line, *line_list[1];
	Pprof__Location locations[3], *location_list[3];
	Pprof__Label labels[3], *label_list[3];
	uint64_t stack[3];
	int64_t values[2][2];
	Pprof__Sample samples[2], *sample_list[2];
	Pprof__Profile file;
};

#define link_list(items, list, initial)                                                            \
	for (size_t i = 0; i < COUNT_OF(list); i++) {                                              \
		(list)[i] = &(items)[i];                                                           \
		(items)[i] = (__typeof__((items)[i]))initial;                                      \
	}
#define set_list(message, field, list)                                                             \
	((message).field = (list), (message).n_##field = COUNT_OF(list))

static struct foreign *new_foreign(void)
{
	struct foreign *f =
		xmemdup(&(struct foreign){ .strings = { "", "objects", "count", "space", "bytes",
							"/lib/libz.so", "_Z1fv", "pid", "42",
							"state", "tenant", "milliseconds" },
					   .stack = { 30, 10, 20 },
					   .values = { { 1, 4096 }, { -1, -96 } },
					   .file = PPROF__PROFILE__INIT },
			sizeof(*f));

	link_list(f->types, f->type_list, PPROF__VALUE_TYPE__INIT);
	link_list(&f->mapping, f->mapping_list, PPROF__MAPPING__INIT);
	link_list(&f->function, f->function_list, PPROF__FUNCTION__INIT);
	link_list(&f->line, f->line_list, PPROF__LINE__INIT);
	link_list(f->locations, f->location_list, PPROF__LOCATION__INIT);
	link_list(f->labels, f->label_list, PPROF__LABEL__INIT);
	link_list(f->samples, f->sample_list, PPROF__SAMPLE__INIT);
	for (int i = 0; i < 2; i++) {
		f->types[i].type_index = 1 + 2 * i;
		f->types[i].unit_index = 2 + 2 * i;
		set_list(f->samples[i], values, f->values[i]);
	}
	for (int i = 0; i < 3; i++) {
		f->locations[i].id = 10 + 10 * i;
		f->locations[i].address = 0x7f0000000123;
		f->labels[i].key_index = i ? 8 + i : 7;
		f->labels[i].text_index = 8;
	}
	f->mapping.id = f->locations[0].mapping_id = UINT64_MAX;
	f->mapping.memory_start = 0x7f0000000000;
	f->mapping.file_offset = 0x1000;
	f->mapping.path_index = 5;
	f->function.id = f->line.function_id = 99;
	f->function.system_name_index = 6;
	set_list(f->locations[2], lines, f->line_list);
	set_list(f->samples[0], location_ids, f->stack);
	set_list(f->samples[0], labels, f->label_list);
	set_list(f->file, strings, f->strings);
	set_list(f->file, sample_types, f->type_list);
	set_list(f->file, mappings, f->mapping_list);
	set_list(f->file, functions, f->function_list);
	set_list(f->file, locations, f->location_list);
	set_list(f->file, samples, f->sample_list);
	return f;
}

static struct buffer pack(const struct foreign *foreign)
{
	struct buffer bytes = { 0 };

	pprof__profile__pack(&foreign->file, buffer_extend(&bytes, pprof__profile__get_packed_size(
									   &foreign->file)));
	return bytes;
}

static struct buffer render(const struct profile *profile, const struct profile_type *type)
{
	struct buffer bytes = { 0 };

	assert_int_equal(
		render_pprof(&(struct rendering){ .profile = profile, .type = type }, &bytes), 0);
	return bytes;
}

/* These two free @bytes. */
static struct saved_profile read_back(struct buffer bytes, const char *sample_type)
{
	struct saved_profile saved = { 0 };
	auto_buffer problem = { 0 };

	if (pprof_read(bytes.data, bytes.size, sample_type, &saved, &problem) < 0)
		fail_msg("%s", problem.data);
	buffer_clear(&bytes);
	return saved;
}

static void assert_refused(struct buffer bytes, const char *sample_type, const char *words)
{
	struct saved_profile saved = { 0 };
	auto_buffer problem = { 0 };

	assert_int_equal(pprof_read(bytes.data, bytes.size, sample_type, &saved, &problem),
			 -EINVAL);
	assert_contains(problem.data, words);
	assert_null(saved.profile);
	buffer_clear(&bytes);
}

static void dwells_own_files_come_back_whole(void **state)
{
	(void)state;
	for (const struct profile_type *type = profile_types; type->name; type++) {
		srandom(type - profile_types);

		scoped(profile) *drawn = sample_random_profile(300);
		scoped(profile) *profile = profile_new();

		if (type->kind == SAMPLE_WAKER)
			sample_add(profile, "[timer]", "state=blocked waker_comm=x waker_pid=0", 5);
		profile_merge(profile, drawn, &(struct selection){ .type = type });
		*profile_range(profile) = (struct profile_range){ 1234, .duration_ns = 567 };
		profile_add_comment(profile, "100%% true.");

		auto_saved_profile saved = read_back(render(profile, type), NULL);
		auto_free char *comments = sample_comments(saved.profile);
		auto_free char *before = sample_folded(profile),
			       *after = sample_folded(saved.profile);
		size_t count, read_count;
		const struct profile_sample *samples = profile_get_samples(profile, &count);
		const struct profile_sample *read = profile_get_samples(saved.profile, &read_count);

		assert_ptr_equal(saved.type, type);
		assert_string_equal(after, before);
		assert_string_equal(comments, "100% true.\n");
		assert_int_equal(profile_range(saved.profile)->start_unix_ns, 1234);
		assert_int_equal(profile_range(saved.profile)->duration_ns, 567);
		assert_int_equal(read_count, count);
		for (size_t i = 0; i < count * LABEL_COUNT; i++) {
			size_t at = i / LABEL_COUNT;
			auto_free char *label =
				xstrdup(sample_label(profile, &samples[at], i % LABEL_COUNT));

			assert_string_equal(sample_label(saved.profile, &read[at], i % LABEL_COUNT),
					    label);
			assert_int_equal(read[at].count, type->count_name ? samples[at].count : 0);
		}
	}
}

static void a_foreign_file_keeps_its_unit_and_gets_names_for_what_has_none(void **state)
{
	auto_free struct foreign *foreign = new_foreign();
	auto_saved_profile first = read_back(pack(foreign), NULL);
	auto_saved_profile saved = read_back(render(first.profile, first.type), NULL);
	auto_saved_profile objects = read_back(pack(foreign), "objects");
	auto_free char *text = sample_folded(saved.profile);

	(void)state;
	assert_string_equal(saved.type->name, "space");
	assert_string_equal(saved.type->unit, "bytes");
	assert_string_equal(saved.type->count_name, "objects");
	assert_contains(text, "0x7f0000000123;libz.so+0x1123;_Z1fv 4096\n");
	assert_contains(text, "[no stack] -96\n");
	assert_int_equal(sample_weight(saved.profile, LABEL_PID, "42"), 4096);
	assert_int_equal(sample_weight(saved.profile, LABEL_STATE, ""), 4000);
	assert_string_equal(objects.type->unit, "count");
	assert_int_equal(sample_weight(objects.profile, LABEL_PID, "42"), 1);

	foreign->types[1].unit_index = 11;

	auto_saved_profile timed = read_back(pack(foreign), NULL);

	assert_string_equal(timed.type->unit, "nanoseconds");
	assert_int_equal(sample_weight(timed.profile, 0, NULL), 4000000000);
}

static void a_damaged_file_is_refused_with_the_cause(void **state)
{
#define assert_damage(change, words)                                                               \
	({                                                                                         \
		auto_free struct foreign *f = new_foreign();                                       \
		f->change;                                                                         \
		assert_refused(pack(f), NULL, words);                                              \
	})
	(void)state;
	assert_damage(mapping.path_index = -1, "a string that it does not have");
	assert_damage(locations[1].id = 10, "used twice");
	assert_damage(stack[1] = 11, "a location that does not exist");
	assert_damage(line.function_id = 98, "a function that does not exist");
	assert_damage(samples[1].n_values = 1, "one value for each");
	assert_damage(values[1][1] = INT64_MIN, "too large to add up");
	assert_damage(file.n_sample_types = 0, "not a pprof profile");

	auto_free struct foreign *foreign = new_foreign();
	scoped(profile) *profile = sample_random_profile(50);
	struct buffer cut = render(profile, profile_types), text = { 0 };

	cut.size--;
	buffer_printf(&text, "main;work 17\n");
	assert_refused(cut, NULL, "cut short");
	assert_refused(text, NULL, "not a pprof profile");
	assert_refused((struct buffer){ 0 }, NULL, "is empty");
	assert_refused(pack(foreign), "cpu", "no sample type \"cpu\"; give objects or space.");
}

static void a_small_file_that_inflates_past_the_limit_is_refused(void **state)
{
	auto_buffer member = { 0 };
	struct buffer bytes = { 0 };
	struct gzip gzip;

	(void)state;
	assert_int_equal(gzip_start(&gzip, &member), 0);
	gzip_reserve(&gzip, 1 << 20);
	gzip_finish(&gzip);
	for (int i = 0; i < 2 * (PPROF_MAX_BYTES >> 20); i++)
		buffer_append(&bytes, member.data, member.size);
	assert_refused(bytes, NULL, "larger than 256 MiB");
}

static void any_changed_byte_gives_a_profile_or_a_sentence(void **state)
{
	auto_free struct foreign *foreign = new_foreign();
	int accepted = 0;

	(void)state;
	srandom(9);
	for (int round = 0; round < 3000; round++) {
		auto_buffer bytes = pack(foreign);
		auto_buffer problem = { 0 };
		auto_saved_profile saved = { 0 };

		bytes.data[random() % bytes.size] ^= (char)(1 << random() % 8);
		if (pprof_read(bytes.data, bytes.size, NULL, &saved, &problem) == 0) {
			free(sample_folded(saved.profile));
			accepted++;
		}
		assert_true(!saved.profile == !!problem.size);
	}
	assert_in_range(accepted, 300, 2700);
}

/* Returns the weight that @text selects, or -1 with @words in the refusal. */
static int64_t weigh(const struct saved_profile *saved, const char *text, const char *words)
{
	auto_query query = { .kind = &(struct query_kind){ .groups = QUERY_VIEW } };
	auto_query_result result = { 0 };
	auto_buffer problem = { 0 };

	assert_int_equal(query_fixture_add(&query, text, &problem), 0);
	if (saved_profile_select(saved, NULL, &query, &result, &problem) == 0)
		return sample_weight(result.profile, 0, NULL);
	assert_contains(problem.data, words);
	return -1;
}

static void files_of_one_type_add_up_and_can_be_filtered(void **state)
{
	auto_free struct foreign *foreign = new_foreign();
	auto_saved_profile heap = read_back(pack(foreign), NULL);
	scoped(profile) *profile = profile_new();
	auto_saved_profile sum = { 0 };
	auto_buffer problem = { 0 };

	(void)state;
	sample_add(profile, "f", "state=running", 1);
	sample_add(profile, "f", "state=blocked reason=lock", 10);
	sample_add(profile, "f", "", 100);
	profile_add_comment(profile, "Fine.");

	auto_saved_profile wall = read_back(render(profile, profile_type_find("wall")), NULL);

	assert_int_equal(saved_profile_add(&sum, &wall, "a", &problem), 0);
	assert_int_equal(saved_profile_add(&sum, &wall, "b", &problem), 0);
	assert_int_equal(saved_profile_add(&sum, &heap, "c", &problem), -EINVAL);
	assert_contains(problem.data, "wall in nanoseconds and another space in bytes");

	auto_free char *comments = sample_comments(sum.profile);

	assert_string_equal(comments, "a: Fine.\nb: Fine.\n");
	assert_int_equal(weigh(&sum, "", "-"), 222);
	assert_int_equal(weigh(&sum, "type=cpu", "-"), 2);
	assert_int_equal(weigh(&sum, "reason=lock", "-"), 20);
	assert_int_equal(weigh(&sum, "type=wakers", "wall has no type=wakers"), -1);
	assert_int_equal(weigh(&sum, "format=text&report=waits", "lengths of waits"), -1);
	assert_int_equal(weigh(&heap, "pid=42", "-"), 4096);
	assert_int_equal(weigh(&heap, "type=cpu", "space has no type=cpu"), -1);
}

static void no_sum_is_made_that_could_not_be_read_again(void **state)
{
	const int64_t century_ns = INT64_C(36500) * 86400 * 1000000000;

	(void)state;
	for (int is_heavy = 0; is_heavy <= 1; is_heavy++) {
		scoped(profile) *profile = profile_new();
		auto_saved_profile sum = { 0 };
		auto_buffer problem = { 0 };

		sample_add(profile, "f", "state=running", is_heavy ? century_ns : 1);
		profile_range(profile)->duration_ns = is_heavy ? 1 : century_ns;

		auto_saved_profile file = read_back(render(profile, profile_types), NULL);

		assert_int_equal(saved_profile_add(&sum, &file, NULL, &problem), 0);
		assert_int_equal(saved_profile_add(&sum, &file, NULL, &problem), -EINVAL);
		assert_contains(problem.data, "too large to add up");
	}
}

static void a_saved_part_of_a_wall_profile_goes_with_files_that_have_counts(void **state)
{
	scoped(profile) *profile = profile_new();
	struct profile_type countless = *profile_type_find("cpu");
	auto_saved_profile sum = { 0 };
	auto_buffer problem = { 0 };

	(void)state;
	countless.count_name = NULL;
	sample_add(profile, "f", "state=running", 3);

	auto_saved_profile whole = read_back(render(profile, profile_type_find("cpu")), NULL);
	auto_saved_profile part = read_back(render(profile, &countless), NULL);

	assert_int_equal(saved_profile_add(&sum, &whole, "a", &problem), 0);
	assert_int_equal(saved_profile_add(&sum, &part, "b", &problem), 0);
	assert_int_equal(saved_profile_add(&sum, &whole, "c", &problem), 0);
	assert_int_equal(weigh(&sum, "type=cpu", "-"), 9);
	assert_int_equal(sum.type->states, LABEL_IS_RUNNING);
	assert_null(sum.type->count_name);

	auto_query query = { .kind = &(struct query_kind){ .groups = QUERY_VIEW } };
	auto_query_result result = { 0 };

	assert_int_equal(saved_profile_select(&whole, &part, &query, &result, &problem), 0);
	assert_int_equal(sample_weight(result.base, 0, NULL), 3);
	assert_null(query.selection.type->count_name);
}

static void a_part_says_that_it_leaves_out_samples_without_a_state(void **state)
{
	scoped(profile) *profile = profile_new();
	auto_query query = { .kind = &(struct query_kind){ .groups = QUERY_VIEW } };
	auto_query_result result = { 0 };
	auto_buffer problem = { 0 };

	(void)state;
	sample_add(profile, "f", "", 1);

	auto_saved_profile wall = read_back(render(profile, profile_type_find("wall")), NULL);

	assert_int_equal(query_fixture_add(&query, "type=offcpu", &problem), 0);
	assert_int_equal(saved_profile_select(&wall, NULL, &query, &result, &problem), 0);

	auto_free char *comments = sample_comments(result.profile);

	assert_contains(comments, "without the label state are left out of type=offcpu");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dwells_own_files_come_back_whole),
		cmocka_unit_test(a_foreign_file_keeps_its_unit_and_gets_names_for_what_has_none),
		cmocka_unit_test(a_damaged_file_is_refused_with_the_cause),
		cmocka_unit_test(a_small_file_that_inflates_past_the_limit_is_refused),
		cmocka_unit_test(any_changed_byte_gives_a_profile_or_a_sentence),
		cmocka_unit_test(files_of_one_type_add_up_and_can_be_filtered),
		cmocka_unit_test(no_sum_is_made_that_could_not_be_read_again),
		cmocka_unit_test(a_saved_part_of_a_wall_profile_goes_with_files_that_have_counts),
		cmocka_unit_test(a_part_says_that_it_leaves_out_samples_without_a_state),
	};

	return cmocka_run_group_tests_name("saved", tests, NULL, NULL);
}
