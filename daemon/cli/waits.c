/* `dwell stalls` and `dwell threads`. */
#include "cli/terminal/waits.h"

#include <errno.h>
#include <json-c/json_tokener.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/output.h"
#include "cli/parameters.h"

enum {
	/* For a pager or a file. */
	DEFAULT_COLUMNS = 160
};

static int print_json(const struct buffer *body)
{
	scoped(output) *output = NULL;

	return output_new(NULL, false, &output) ?: output_write(output, body);
}

static bool print_reply(const struct settings *settings, const struct buffer *body, bool is_stalls,
			struct page *page)
{
	struct json_object *reply = json_tokener_parse(body->data ?: "");
	size_t columns = page_terminal_columns(STDOUT_FILENO) ?: DEFAULT_COLUMNS;
	bool is_valid = is_stalls ? waits_print_stalls(reply, settings->max_entries, columns, page)
				  : waits_print_threads(reply, page);

	json_object_put(reply);
	return is_valid;
}

static int show(const struct settings *settings, bool is_stalls)
{
	const char *route = is_stalls ? "/stalls" : "/threads";
	auto_query query = { 0 };
	scoped(client) *client = NULL;
	auto_buffer body = { 0 };
	auto_page page = { 0 };

	parameters_copy(settings, &query);

	bool hides_idle = is_stalls && !settings->shows_idle &&
			  !(selection_filtered_labels(&query.selection) & LABEL_BIT(LABEL_IDLE));

	if (is_stalls)
		parameters_suggest(&query, "limit", STALLS_DEFAULT_LIMIT);
	if (hides_idle)
		parameters_suggest(&query, "idle", LABEL_FALSE);

	int r = parameters_finish(settings, &query) ?: client_new(&settings->client, &client);

	if (r == 0)
		r = parameters_fetch(&query, client, route, &body);
	if (r != 0)
		return r;
	if (settings->wants_json)
		return print_json(&body);
	if (!print_reply(settings, &body, is_stalls, &page))
		return log_error(-EPROTO,
				 "the reply from %s is not that of dwell's %s; check --url",
				 client_name(client), route);
	if (hides_idle)
		page_add(&page, PAGE_PLAIN, "Idle waits are hidden; --all shows them.");
	page_print(&page, stdout);
	return 0;
}

int command_stalls(const struct settings *settings)
{
	return show(settings, true);
}

int command_threads(const struct settings *settings)
{
	return show(settings, false);
}
