#include <errno.h>

#include "base/log.h"
#include "base/version.h"
#include "cli/config.h"
#include "cli/help.h"
#include "cli/options.h"

static int refuse_usage(const char *what, const char *argument)
{
	log_error(-EINVAL, "%s \"%.128s\"; see 'dwell --help'", what, argument);
	return EXIT_USAGE;
}

static int run_command(const struct command *command, int argc, char **argv)
{
	auto_settings settings = { 0 };
	auto_buffer problem = { 0 };

	if (options_parse(command, argc, argv, &settings, &problem) < 0)
		return command_refuse(&settings, problem.data);
	if (settings.wants_help) {
		help_print_command(command);
		return EXIT_SUCCESS;
	}
	if (command->flags == FLAGS_CHECK)
		config_read(&settings, &settings.config_problem);
	if (command->flags == FLAGS_SERVE &&
	    (config_read(&settings, &problem) < 0 || config_check(&settings, &problem) < 0))
		return command_refuse(&settings, problem.data);

	if (command->flags & FLAGS_COLLECTORS)
		log_set_level(settings.log_level);
	fixed_labels_use(&settings.labels);

	int status = command->run(&settings);

	fixed_labels_use(NULL);
	return status < 0 ? EXIT_FAILURE : status;
}

static bool asks_for_help(const char *word)
{
	return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int run_help(int argc, char **argv)
{
	if (argc > 2)
		return refuse_usage("unexpected argument", argv[2]);
	if (argc == 1 || asks_for_help(argv[1])) {
		help_print_overview(stdout);
		return EXIT_SUCCESS;
	}

	const struct command *command = command_find(argv[1]);

	if (!command)
		return refuse_usage("unknown command", argv[1]);
	help_print_command(command);
	return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv)
{
	const struct command *command = command_find(argv[0]);

	if (command)
		return run_command(command, argc, argv);
	if (asks_for_help(argv[0]))
		return run_help(argc, argv);
	if (strcmp(argv[0], "--version") != 0)
		return refuse_usage(argv[0][0] == '-' ? "unknown flag" : "unknown command",
				    argv[0]);
	if (argc > 1)
		return refuse_usage("unexpected argument", argv[1]);
	puts("dwell " DWELL_VERSION);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		help_print_overview(stderr);
		return EXIT_USAGE;
	}

	int status = dispatch(argc - 1, argv + 1);

	if (fflush(stdout) == 0)
		return status;
	log_error(-errno, "cannot write to standard output: %m");
	return EXIT_FAILURE;
}
