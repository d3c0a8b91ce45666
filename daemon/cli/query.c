#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/output.h"
#include "cli/parameters.h"

int command_query(const struct settings *settings)
{
	auto_query query = { 0 };
	scoped(output) *output = NULL;
	scoped(client) *client = NULL;
	auto_buffer body = { 0 };

	parameters_copy(settings, &query);

	int r = parameters_suggest_format(settings, &query, settings->output);

	if (r == 0)
		r = parameters_finish(settings, &query);
	if (r == 0)
		r = output_new(settings->output, query.format->is_binary, &output);
	if (r == 0)
		r = client_new(&settings->client, &client);
	if (r != 0)
		return r;
	if (query.span.next_ns && !query_get(&query, "seconds") && isatty(STDERR_FILENO))
		log_info("profiling the next %" PRIu64 " s; --last 5m would answer at once",
			 query.span.next_ns / NS_PER_S);
	r = parameters_fetch(&query, client, "/profile", &body);
	if (r != 0)
		return r;

	/* They are there for the formats that have no place for comments. */
	const char *comment;

	for (size_t i = 0; (comment = client_get_header(client, "Dwell-Comment", i)); i++)
		log_info("%s", comment);
	return output_write(output, &body);
}
