#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/collecting.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/confinement.h"
#include "cli/guard.h"
#include "collector/kernel/requirements.h"
#include "collector/kernel/scope.h"
#include "collector/wait/explainer.h"

enum {
	NAME_COLUMNS = 22
};

static void print_line(const char *verdict, const char *name, const char *detail)
{
	auto_free char *printable = text_make_printable(detail);

	printf("%-8s %-*s  %s\n", verdict, NAME_COLUMNS, name, printable);
}

/* Prints @problem if there is one, and else @detail. Returns whether there was none. */
static bool print_outcome(const char *name, const struct buffer *problem, const char *detail)
{
	print_line(problem->size ? "invalid" : "ok", name, problem->size ? problem->data : detail);
	return !problem->size;
}

static bool check_requirements(const struct settings *settings)
{
	struct requirement requirements[REQUIREMENTS_MAX];
	size_t count = requirements_probe(requirements, settings->allow_unsafe_kernel);
	bool can_run = true;

	for (const struct requirement *each = requirements; each < requirements + count; each++) {
		const char *absence = each->is_required ? "missing" : "warning";

		print_line(each->is_met ? "ok" : absence, each->name, each->detail);
		can_run &= each->is_met || !each->is_required;
	}
	return can_run;
}

static void print_users(void)
{
	auto_free char *detail = confinement_describe();

	print_line(confinement_leaves_server_root() ? "warning" : "ok", "users", detail);
}

static bool check_idle_rules(const struct settings *settings)
{
	scoped(explainer) *explainer = NULL;
	auto_buffer problem = { 0 };

	explainer_new(settings->idle_rules, &explainer, &problem);
	return print_outcome("idle rules", &problem, settings->idle_rules ?: "the built-in ones");
}

static const char *describe_who_gets_in(const struct settings *settings)
{
	if (settings->token_file)
		return "with a token";
	if (settings->listen.any.sa_family == AF_UNIX)
		return "without a token, for those whom the socket's mode lets in";
	if (settings->no_auth)
		return "without a token, for everyone";
	return "without a token, for root and members of " MEMBERS_GROUPS_TEXT;
}

static bool check_access(const struct settings *settings)
{
	auto_guard guard = { 0 };
	auto_buffer problem = { 0 };
	auto_free char *address = listener_describe(&settings->listen, settings->tls_cert);
	auto_free char *detail = xasprintf("%s, %s", address, describe_who_gets_in(settings));

	if (config_check(settings, &problem) == 0)
		guard_load(&guard, settings, &problem);
	array_foreach(warning, &guard.warnings)
		print_line("warning", "access", *warning);
	return guard.warnings.count || print_outcome("access", &problem, detail);
}

static bool check_scope(const struct settings *settings)
{
	struct collector_options options = collecting_options(settings);
	struct scope scope = { 0 };
	auto_buffer problem = { 0 };

	if (!options.cgroup_count && !options.pid_count)
		return true;
	scope_resolve(&options, &scope, &problem);
	scope_clear(&scope);
	return print_outcome("scope", &problem, "its cgroups and processes exist");
}

static bool check_push(const struct push_address *address)
{
	auto_buffer problem = { 0 };

	if (!address->url)
		return true;
	courier_check_files(address, &problem);
	return print_outcome("push", &problem, address->url);
}

static bool check_settings(const struct settings *settings)
{
	/* What follows a bad line has not been read. */
	if (!print_outcome("config", &settings->config_problem,
			   settings->config ?: "none, since " DEFAULT_CONFIG " does not exist"))
		return false;

	bool is_valid = check_idle_rules(settings);

	is_valid &= check_scope(settings);
	is_valid &= check_access(settings);
	for (int i = 0; i < PUSH_TARGETS; i++)
		is_valid &= check_push(&settings->push.addresses[i]);
	return is_valid;
}

int command_check(const struct settings *settings)
{
	bool can_run = check_requirements(settings);

	print_users();

	bool is_valid = check_settings(settings);

	if (can_run && is_valid)
		return 0;
	fflush(stdout);
	return log_error(-ENOTSUP, "cannot profile here until what is marked \"%s\" is fixed",
			 can_run ? "invalid" : "missing");
}
