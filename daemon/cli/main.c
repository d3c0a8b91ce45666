#include <errno.h>

#include "base/log.h"
#include "base/version.h"
#include "cli/commands.h"

enum {
	EXIT_USAGE = 2
};

struct command {
	const char *name;
	unsigned flags;
	int (*run)(const struct settings *settings);
	const char *summary;
};

static const struct command commands[] = {
	{ "serve", FLAGS_SERVE, command_serve,
	  "Profile this machine and serve the profiles over HTTP" },
	{ "check", FLAGS_CHECK, command_check,
	  "List the kernel features and privileges that dwell needs" },
};

static void print_overview(FILE *stream)
{
	fputs("Usage: dwell COMMAND [FLAG]...\n\n"
	      "Shows where each thread's time goes, on the CPU and off it.\n\nCommands:\n",
	      stream);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(stream, "  %-7s%s\n", commands[i].name, commands[i].summary);
	fputs("  help   Show this help, or with a command's name its flags\n\n"
	      "Flags:\n  --help     Show this help\n  --version  Show the version\n\n"
	      "Example:\n  sudo dwell serve &\n"
	      "  go tool pprof 'http://127.0.0.1:9747/profile?seconds=30'\n",
	      stream);
}

static int print_command_help(const struct command *command)
{
	printf("Usage: dwell %s [FLAG]...\n\n%s.\n\nFlags:\n", command->name, command->summary);
	flags_print_help(command->flags, stdout);
	return EXIT_SUCCESS;
}

static int refuse_usage(const char *what, const char *argument)
{
	log_error(-EINVAL, "%s \"%.128s\"; see 'dwell --help'", what, argument);
	return EXIT_USAGE;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcmp(commands[i].name, name) == 0)
			return &commands[i];
	return NULL;
}

static int run_command(const struct command *command, int argc, char **argv)
{
	auto_settings settings = { 0 };
	auto_buffer problem = { 0 };

	if (flags_parse(command->flags, argc, argv, &settings, &problem) < 0) {
		log_error(-EINVAL, "%s; see 'dwell %s --help'", problem.data, command->name);
		return EXIT_USAGE;
	}
	if (settings.wants_help)
		return print_command_help(command);
	return command->run(&settings) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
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
		print_overview(stdout);
		return EXIT_SUCCESS;
	}

	const struct command *command = find_command(argv[1]);

	return command ? print_command_help(command) : refuse_usage("unknown command", argv[1]);
}

static int dispatch(int argc, char **argv)
{
	const struct command *command = find_command(argv[0]);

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
		print_overview(stderr);
		return EXIT_USAGE;
	}

	int status = dispatch(argc - 1, argv + 1);

	if (fflush(stdout) == 0)
		return status;
	log_error(-errno, "cannot write to standard output: %m");
	return EXIT_FAILURE;
}
