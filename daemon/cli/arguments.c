/* Reads a command line. */
#include <errno.h>
#include <getopt.h>

#include "base/problem.h"
#include "cli/options.h"
#include "cli/typed.h"

/* What getopt returns. */
enum {
	CODE_OPERAND = 1,
	CODE_FIRST_SPELLING = 256, /* clear of any letter */
};

/* One way to write an option: --max-stacks, --max_stacks as in a URL, or --comm!=sshd. */
struct spelling {
	char *name;
	const struct command_option *option;
	bool excludes;
};

struct parser {
	const struct command *command;
	struct options options;
	ARRAY(struct spelling) spellings;
	ARRAY(struct option) words;
	struct buffer letters;
	ARRAY(struct query_argument) times; /* point into the options and the arguments */
	struct settings *settings;
	struct buffer *problem;
};

static void parser_clear(struct parser *parser)
{
	array_foreach(spelling, &parser->spellings)
		free(spelling->name);
	array_free(&parser->spellings);
	array_free(&parser->words);
	array_free(&parser->times);
	buffer_clear(&parser->letters);
	options_clear(&parser->options);
}

#define auto_parser __attribute__((cleanup(parser_clear))) struct parser

static void add_spellings(struct parser *parser, const struct command_option *option,
			  const char *name)
{
	for (int excludes = 0; excludes <= (option->filter_group != 0); excludes++) {
		struct spelling spelling = { xasprintf("%s%s", name, excludes ? "!" : ""), option,
					     excludes };

		array_push(&parser->words,
			   (struct option){ spelling.name,
					    option->value_name ? required_argument : no_argument,
					    NULL, CODE_FIRST_SPELLING + (int)parser->words.count });
		array_push(&parser->spellings, spelling);
	}
}

static void prepare(struct parser *parser)
{
	buffer_printf(&parser->letters, "-:");
	array_foreach(option, &parser->options.list) {
		add_spellings(parser, option, option->name);
		if (option->parameter && strcmp(option->parameter, option->name) != 0)
			add_spellings(parser, option, option->parameter);
		if (option->flag && option->flag->letter)
			buffer_printf(&parser->letters, "%s%s", option->flag->letter,
				      option->value_name ? ":" : "");
	}
	array_extend(&parser->words, 1);
}

static const struct spelling *find_spelling(const struct parser *parser, int code)
{
	if (code >= CODE_FIRST_SPELLING)
		return &parser->spellings.items[code - CODE_FIRST_SPELLING];
	array_foreach(spelling, &parser->spellings) {
		const struct flag *flag = spelling->option->flag;

		if (flag && flag->letter && *flag->letter == code)
			return spelling;
	}
	return NULL;
}

static int apply_flag(struct parser *parser, const struct flag *flag, const char *value)
{
	auto_buffer fault = { 0 };

	array_push(&parser->settings->given, flag);
	if (flag_apply(flag, parser->settings, value, &fault) < 0)
		return refuse(parser->problem, "--%s", fault.data);
	return 0;
}

static int apply(struct parser *parser, const struct spelling *spelling, char *value)
{
	const struct command_option *option = spelling->option;

	if (option->flag)
		return apply_flag(parser, option->flag, value);
	if (typed_is_time(option->parameter)) {
		array_push(&parser->times, (struct query_argument){ option->parameter, value });
		return 0;
	}

	auto_free char *name = xasprintf("%s%s", option->parameter, spelling->excludes ? "!" : "");

	return typed_add(&parser->settings->parameters, name, value, option->choices,
			 parser->problem);
}

static int refuse_flag(const struct parser *parser, const char *argument)
{
	const struct spelling *spelling = find_spelling(parser, optopt);

	if (!spelling)
		return refuse(parser->problem, "unknown flag \"%.128s\"", argument);
	if (spelling->option->value_name)
		return refuse(parser->problem, "--%s needs a value, %s", spelling->name,
			      spelling->option->value_name);
	return refuse(parser->problem, "--%s takes no value", spelling->name);
}

static int add_operand(struct parser *parser, char *operand)
{
	if (parser->command->operands == OPERANDS_NONE)
		return refuse(parser->problem, "unexpected argument \"%.128s\"", operand);
	array_extend(&parser->settings->operands, 2)[0] = operand;
	parser->settings->operands.count--;
	return 0;
}

static int parse_arguments(struct parser *parser, int argc, char **argv)
{
	int r = 0;

	optind = 0;
	for (int at = 1; r == 0; at = optind) {
		int code = getopt_long(argc, argv, parser->letters.data, parser->words.items, NULL);

		if (code == -1)
			break;

		const struct spelling *spelling = find_spelling(parser, code);

		if (code == CODE_OPERAND)
			r = add_operand(parser, optarg);
		else
			r = spelling ? apply(parser, spelling, optarg)
				     : refuse_flag(parser, argv[at]);
		if (code == CODE_OPERAND && parser->command->operands == OPERANDS_COMMAND)
			break;
	}
	while (r == 0 && optind < argc)
		r = add_operand(parser, argv[optind++]);
	return r;
}

int options_parse(const struct command *command, int argc, char **argv, struct settings *settings,
		  struct buffer *problem)
{
	auto_parser parser = { .command = command,
			       .options = options_list(command),
			       .settings = settings,
			       .problem = problem };
	const char *state_dir = getenv("STATE_DIRECTORY");

	settings->command_name = command->name;
	settings->parameters.kind = command->parameters;
	settings->data_dir = state_dir && *state_dir ? state_dir : DEFAULT_DATA_DIR;
	for (const struct flag *flag = flag_table; flag < flag_table + flag_count; flag++)
		if (flag->default_value)
			flag_apply(flag, settings, flag->default_value, problem);
	prepare(&parser);
	if (parse_arguments(&parser, argc, argv) < 0)
		return -EINVAL;
	return typed_add_times(&settings->parameters, parser.times.items, parser.times.count,
			       problem);
}
