#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/output.h"
#include "cli/parameters.h"
#include "server/query/saved.h"
#include "server/render/caption.h"

static int add_file(const struct settings *settings, const char *path, bool is_alone,
		    struct saved_profile *sum)
{
	bool is_standard = strcmp(path, "-") == 0;
	const char *name = is_standard ? "standard input" : path;
	auto_saved_profile saved = { 0 };
	auto_buffer bytes = { 0 };
	auto_buffer problem = { 0 };
	int r = is_standard ? buffer_read_fd(&bytes, STDIN_FILENO, PPROF_MAX_BYTES)
			    : buffer_read_file(&bytes, path, PPROF_MAX_BYTES);

	if (r == -EFBIG)
		return log_error(r, "cannot read %s: it is larger than %d MiB", name,
				 PPROF_MAX_BYTES >> 20);
	if (r < 0)
		return log_error(r, "cannot read %s: %m", name);
	r = pprof_read(bytes.data, bytes.size, settings->sample_type, &saved, &problem)
		    ?: saved_profile_add(sum, &saved, is_alone ? NULL : name, &problem);
	return r < 0 ? log_error(r, "%s: %s", name, problem.data) : 0;
}

static int add_files(const struct settings *settings, const char *const *paths, size_t count,
		     struct saved_profile *sum)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = add_file(settings, paths[i], count == 1, sum);
	return r;
}

/* Returns the exit status for --fail-above, and says why. */
static int judge_growth(const struct settings *settings, const struct query *query,
			const struct query_result *result)
{
	struct rendering rendering = query_result_rendering(query, result);
	struct weight total = caption_total(&rendering);
	double growth = (double)(total.value - total.base);
	auto_free char *change = caption_weight(&rendering, total, total);
	const char *what = query->focus ? "what --focus selects" : "the total";

	if (!weight_size(total))
		log_warning("--fail-above has nothing to compare: %s is empty in both profiles",
			    what);
	if (100 * growth <= settings->max_growth_percent * (double)imaxabs(total.base))
		return EXIT_SUCCESS;
	if (noise_explains(&rendering.noise, total)) {
		log_info(
			"%s may have grown by more than %g%%, and a higher --frequency would tell: %s",
			what, settings->max_growth_percent, change);
		return EXIT_SUCCESS;
	}
	log_info("%s grew by more than %g%%: %s", what, settings->max_growth_percent, change);
	return EXIT_FAILURE;
}

static int render(const struct settings *settings, const struct saved_profile *sum,
		  const struct saved_profile *base)
{
	auto_query query = { 0 };
	auto_query_result result = { 0 };
	scoped(output) *output = NULL;
	auto_buffer problem = { 0 };
	auto_buffer contents = { 0 };

	parameters_copy(settings, &query);
	if (parameters_suggest_format(settings, &query, settings->output) != 0)
		return EXIT_USAGE;
	if (saved_profile_select(sum, base, &query, &result, &problem) < 0)
		return command_refuse(settings, problem.data);
	if (settings->limits_growth && !result.base)
		return command_refuse(
			settings, "--fail-above needs something to compare with; give --base FILE");
	if (settings->keeps_base_unscaled)
		result.scaling = SCALING_NONE;
	if (settings->scales_base)
		result.scaling = SCALING_BY_DURATION;

	int r = output_new(settings->output, query.format->is_binary, &output);

	if (r < 0)
		return r;
	query.columns = output_columns(output);
	r = query_render(&query, &result, &contents, &problem);
	if (r < 0)
		return r == -EINVAL ? command_refuse(settings, problem.data)
				    : log_error(r, "%s", problem.data);
	if (!query.format->has_comments)
		output_log_comments(result.profile);
	r = output_write(output, &contents);
	if (r < 0 || !settings->limits_growth)
		return r;
	return judge_growth(settings, &query, &result);
}

int command_report(const struct settings *settings)
{
	auto_saved_profile sum = { 0 };
	auto_saved_profile base = { 0 };

	if (!settings->operands.count)
		return command_refuse(settings, "give one or more pprof files");
	if (settings->scales_base && settings->keeps_base_unscaled)
		return command_refuse(settings, "give either --scaled or --unscaled");

	int r = add_files(settings, (const char *const *)settings->operands.items,
			  settings->operands.count, &sum);

	if (r == 0)
		r = add_files(settings, settings->base_files.items, settings->base_files.count,
			      &base);
	return r ?: render(settings, &sum, base.profile ? &base : NULL);
}
