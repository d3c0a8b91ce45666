#include <zlib.h>

#include "profile.pb-c.h"
#include "sample_profiles.h"
#include "server/render/format.h"

/* Renders @profile, frees it, reads the result back and checks what every reader demands. */
static Pprof__Profile *round_trip(struct profile *profile, const char *type)
{
	static uint8_t plain[4 << 20];
	auto_buffer packed = { 0 };

	assert_int_equal(render_pprof(&(struct rendering){ .profile = profile,
							   .type = profile_type_find(type) },
				      &packed),
			 0);
	profile_free(profile);

	z_stream stream = { .next_in = (Bytef *)packed.data,
			    .avail_in = packed.size,
			    .next_out = plain,
			    .avail_out = sizeof(plain) };

	assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	inflateEnd(&stream);

	Pprof__Profile *read = pprof__profile__unpack(NULL, stream.total_out, plain);

	assert_non_null(read);
	assert_string_equal(read->strings[0], "");
	for (size_t i = 0; i < read->n_mappings; i++) {
		assert_int_equal(read->mappings[i]->id, i + 1);
		assert_true(read->mappings[i]->has_functions);
	}
	for (size_t i = 0; i < read->n_functions; i++)
		assert_int_equal(read->functions[i]->id, i + 1);
	for (size_t i = 0; i < read->n_locations; i++) {
		assert_int_equal(read->locations[i]->id, i + 1);
		assert_in_range(read->locations[i]->mapping_id, 0, read->n_mappings);
		assert_in_range(read->locations[i]->lines[0]->function_id, 1, read->n_functions);
	}
	for (size_t i = 0; i < read->n_samples; i++)
		assert_int_equal(read->samples[i]->n_values, read->n_sample_types);
	return read;
}

static const char *leaf_path(const Pprof__Profile *read, size_t sample)
{
	const Pprof__Location *leaf = read->locations[read->samples[sample]->location_ids[0] - 1];

	return read->strings[read->mappings[leaf->mapping_id - 1]->path_index];
}

static void the_last_value_is_the_weight_for_every_type(void **state)
{
	(void)state;
	for (const struct profile_type *type = profile_types; type->name; type++) {
		srandom(5);

		struct profile *profile = sample_random_profile(5000);
		int64_t left_ns = sample_weight(profile, 0, NULL);
		Pprof__Profile *read = round_trip(profile, type->name);
		size_t last = read->n_sample_types - 1;

		assert_int_equal(last, type->count_name != NULL);
		assert_string_equal(read->strings[read->sample_types[last]->type_index],
				    type->weight_name);
		assert_string_equal(read->strings[read->sample_types[last]->unit_index],
				    type->unit);
		for (size_t i = 0; i < read->n_samples; i++)
			left_ns -= read->samples[i]->values[last];
		assert_int_equal(left_ns, 0);
		pprof__profile__free_unpacked(read, NULL);
	}
}

static void the_heaviest_program_is_the_first_mapping(void **state)
{
	struct profile *profile = profile_new();

	(void)state;
	sample_add(profile, "main@/light read@[kernel]", "exe=/light", 3);
	sample_add(profile, "main@/heavy", "exe=/heavy tid=1", 2);
	sample_add(profile, "main@/heavy", "exe=/heavy tid=2", 2);
	sample_add(profile, "kthread@[kernel]", "comm=kswapd0", 100);

	Pprof__Profile *read = round_trip(profile, "cpu");

	assert_string_equal(read->strings[read->mappings[0]->path_index], "/heavy");
	assert_string_equal(leaf_path(read, 0), "[kernel]");
	assert_string_equal(leaf_path(read, 1), "/heavy");
	pprof__profile__free_unpacked(read, NULL);
}

static void a_program_without_frames_of_its_own_is_still_first(void **state)
{
	struct profile *profile = profile_new();

	(void)state;
	sample_add(profile, "do_exit@[kernel]", "exe=/gone", 1);

	Pprof__Profile *read = round_trip(profile, "cpu");

	assert_string_equal(read->strings[read->mappings[0]->path_index], "/gone");
	assert_string_equal(leaf_path(read, 0), "[kernel]");
	pprof__profile__free_unpacked(read, NULL);
}

static void cpu_zero_has_a_unit_and_text_is_valid_utf8(void **state)
{
	struct profile *profile = profile_new();

	(void)state;
	sample_add(profile, "[lost]", "cpu=0 comm=cut\xc3", 1);

	Pprof__Profile *read = round_trip(profile, "cpu");
	Pprof__Label **labels = read->samples[0]->labels;

	assert_int_equal(read->samples[0]->n_labels, 2);
	assert_string_equal(read->strings[labels[0]->key_index], "cpu");
	assert_int_equal(labels[0]->number, 0);
	assert_string_not_equal(read->strings[labels[0]->unit_index], "");
	assert_string_equal(read->strings[labels[1]->text_index], "cut\ufffd");
	pprof__profile__free_unpacked(read, NULL);
}

static void an_empty_profile_has_its_range_and_comments(void **state)
{
	struct profile *profile = profile_new();

	(void)state;
	*profile_range(profile) = (struct profile_range){ 5, 6, .period_ns = 7 };
	profile_add_comment(profile, "nothing\033");

	Pprof__Profile *read = round_trip(profile, "cpu");

	assert_int_equal(read->start_unix_ns, 5);
	assert_int_equal(read->duration_ns, 6);
	assert_int_equal(read->period, 7);
	assert_int_equal(read->n_comment_indexes, 1);
	assert_string_equal(read->strings[read->comment_indexes[0]], "nothing?");
	pprof__profile__free_unpacked(read, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_value_is_the_weight_for_every_type),
		cmocka_unit_test(the_heaviest_program_is_the_first_mapping),
		cmocka_unit_test(a_program_without_frames_of_its_own_is_still_first),
		cmocka_unit_test(cpu_zero_has_a_unit_and_text_is_valid_utf8),
		cmocka_unit_test(an_empty_profile_has_its_range_and_comments),
	};

	return cmocka_run_group_tests_name("pprof", tests, NULL, NULL);
}
