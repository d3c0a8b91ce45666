#include <errno.h>
#include <getopt.h>

#include "cli/flags.h"

#define refuse(problem, ...) (buffer_printf(problem, __VA_ARGS__), -EINVAL)

/* What getopt returns. */
enum {
	CODE_NOT_A_FLAG = 1,
	CODE_FIRST_FLAG = 256, /* clear of any letter */
};

static int apply(const struct flag *flag, const char *value, struct settings *settings,
		 struct buffer *problem)
{
	auto_buffer expected = { 0 };

	if (!flag->value_name)
		*(bool *)((char *)settings + flag->switch_offset) = true;
	else if (flag->parse(settings, value, &expected) < 0)
		return refuse(problem, "--%s cannot be \"%.128s\": give %s", flag->name, value,
			      expected.data);
	return 0;
}

/* @code is what getopt returned for @argument. */
static int refuse_argument(int code, const char *argument, struct buffer *problem)
{
	if (code == CODE_NOT_A_FLAG)
		return refuse(problem, "unexpected argument \"%.128s\"", argument);
	if (optopt < CODE_FIRST_FLAG)
		return refuse(problem, "unknown flag \"%.128s\"", argument);

	const struct flag *flag = &flag_table[optopt - CODE_FIRST_FLAG];

	if (flag->value_name)
		return refuse(problem, "--%s needs a value, %s", flag->name, flag->value_name);
	return refuse(problem, "--%s takes no value", flag->name);
}

static int parse_arguments(const struct option *options, int argc, char **argv,
			   struct settings *settings, struct buffer *problem)
{
	int r = 0;

	optind = 0;
	for (int at = 1; r == 0; at = optind) {
		int code = getopt_long(argc, argv, "-:h", options, NULL);

		if (code == -1)
			break;
		if (code == 'h')
			settings->wants_help = true;
		else if (code >= CODE_FIRST_FLAG)
			r = apply(&flag_table[code - CODE_FIRST_FLAG], optarg, settings, problem);
		else
			r = refuse_argument(code, argv[at], problem);
	}
	if (r == 0 && optind < argc)
		return refuse_argument(CODE_NOT_A_FLAG, argv[optind], problem);
	return r;
}

int flags_parse(unsigned command, int argc, char **argv, struct settings *settings,
		struct buffer *problem)
{
	auto_free struct option *options = xcalloc(flag_count + 1, sizeof(*options));
	struct option *option = options;
	const char *state_dir = getenv("STATE_DIRECTORY");

	settings->data_dir = state_dir && *state_dir ? state_dir : DEFAULT_DATA_DIR;
	for (int i = 0; i < (int)flag_count; i++) {
		const struct flag *flag = &flag_table[i];
		int argument = flag->value_name ? required_argument : no_argument;

		if (flag->default_value)
			apply(flag, flag->default_value, settings, problem);
		if (flag->commands & command)
			*option++ =
				(struct option){ flag->name, argument, NULL, CODE_FIRST_FLAG + i };
	}

	int r = parse_arguments(options, argc, argv, settings, problem);

	if (r < 0 || settings->no_auth || listener_is_local(&settings->listen))
		return r;

	auto_free char *address = listener_describe(&settings->listen);

	return refuse(problem,
		      "anyone who can reach %s could read every profile: give --listen a loopback "
		      "address or a Unix socket, or add --no-auth",
		      address);
}

void flags_print_help(unsigned command, FILE *stream)
{
	for (size_t i = 0; i < flag_count; i++) {
		const struct flag *flag = &flag_table[i];

		if (!(flag->commands & command))
			continue;
		fprintf(stream, "  --%s", flag->name);
		if (flag->value_name)
			fprintf(stream, " %s", flag->value_name);
		if (flag->default_value)
			fprintf(stream, " (default %s)", flag->default_value);
		fprintf(stream, "\n      %s\n", flag->help);
	}
}
