/* A pprof file, as `dwell report` reads it, through to each format. An input is a byte of flags,
 * parameters, and the file. Seeds are unzipped, so that mutations reach the message. */
#include <errno.h>

#include "../unit/sample_profiles.h"
#include "mutations.h"
#include "profiles.h"
#include "server/query/pprof_unpack.h"
#include "server/query/saved.h"
#include "server/query/saved_comments.h"
#include "server/render/report.h"

enum {
	IS_ADDED_TWICE = 1,
	IS_ITS_OWN_BASE = 2,
	WANTS_SAMPLES = 4,
};

static void add_seeds(const struct buffer *file)
{
	for (const struct format *format = format_table; format->name; format++)
		for (const struct report *report = report_table;
		     report->name && (format->takes_report || report == report_table); report++) {
			auto_buffer seed = { 0 };

			buffer_printf(&seed, "%cformat=%s&%s=%s", (int)(random() % 4), format->name,
				      format->takes_report ? "report" : "max_stacks",
				      format->takes_report ? report->name : "3");
			fuzz_put_part(&seed, "", 0);
			buffer_append(&seed, file->data, file->size);
			fuzz_add_seed(&seed);
		}
}

static void add_type(const char *type, const char *labels)
{
	scoped(profile) *profile = profile_new();
	auto_buffer zipped = { 0 };
	auto_buffer plain = { 0 };
	Pprof__Profile *message;

	*profile_range(profile) = (struct profile_range){ 1, 1000000000, .period_ns = 1000 };
	profile_add_comment(profile, "A comment.");
	profile_add_comment(profile, "Waits shorter than 0.25 ms were sampled.");
	saved_comments_add_runs(profile, 2);
	sample_add(profile, "main@/bin/a f@/bin/a g@[kernel]", labels, 5000);
	sample_add(profile, "main@/bin/a f@/bin/a f@/bin/a", labels, 70000);
	sample_add(profile, "main@/bin/a ?l.so+0x1@/lib/l.so", "pid=7 comm=b state=running cpu=1",
		   300);
	require(render_pprof(&(struct rendering){ profile, .type = profile_type_find(type) },
			     &zipped) == 0);
	require(pprof_unpack(zipped.data, zipped.size, &message, NULL) == 0);
	pprof__profile__pack(message,
			     buffer_extend(&plain, pprof__profile__get_packed_size(message)));
	pprof__profile__free_unpacked(message, NULL);
	add_seeds(&plain);
	add_seeds(&zipped);
}

void fuzz_seed(void)
{
	add_type("cpu", "pid=1 tid=2 comm=a state=running");
	add_type("wall", "pid=1 tid=2 comm=a state=blocked reason=lock idle=false");
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	struct cursor file = cursor_from((struct cursor){ .at = data, .left = size }, 1);

	fuzz_take_part(&file);

	size_t head_bytes = size - file.left;
	Pprof__Profile *message =
		seed % 4 && file.left ? pprof__profile__unpack(NULL, file.left, file.at) : NULL;

	if (!message)
		return LLVMFuzzerMutate(data, size, max_size);
	srandom(seed);
	fuzz_mutate_message(&message->base);
	if (head_bytes + pprof__profile__get_packed_size(message) <= max_size)
		size = head_bytes + pprof__profile__pack(message, data + head_bytes);
	pprof__profile__free_unpacked(message, NULL);
	return size;
}

void fuzz_run(struct cursor input)
{
	uint8_t flags = cursor_unsigned(&input, 1);
	struct cursor parameters = fuzz_take_part(&input);
	auto_saved_profile file = { 0 };
	auto_saved_profile sum = { 0 };
	auto_query query = { .kind = &(struct query_kind){ .groups = QUERY_VIEW |
								     QUERY_BASE_LABELS } };
	auto_query_result result = { 0 };
	auto_buffer problem = { 0 };
	int r = pprof_read(input.at, input.left, flags & WANTS_SAMPLES ? "samples" : NULL, &file,
			   &problem)
			?: saved_profile_add(&sum, &file, NULL, &problem);

	if (r == 0)
		require(check_profile(sum.profile) == check_profile(file.profile));
	if (r == 0 && flags & IS_ADDED_TWICE)
		r = saved_profile_add(&sum, &file, "second", &problem);
	r = r ?: fuzz_add_parameters(&query, parameters, &problem)
	      ?: saved_profile_select(&sum, flags & IS_ITS_OWN_BASE ? &file : NULL, &query, &result, &problem);
	require(r == 0 || (r == -EINVAL && problem.size));
	if (r == 0)
		check_rendering(&query, &result);
}
