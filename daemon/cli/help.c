#include "cli/help.h"

#include <glib.h>

#include "cli/options.h"

enum {
	HELP_COLUMNS = 80
};

static void print_wrapped(int indent, const char *text)
{
	while (*text) {
		size_t length = strlen(text), room = HELP_COLUMNS - indent;
		const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;

		length = space ? (size_t)(space - text) : length;
		printf("%*s%.*s\n", indent, "", (int)length, text);
		text += length + (space != NULL);
	}
}

static void print_option(const char *usage, const char *help)
{
	printf("  %s\n", usage);
	print_wrapped(6, help);
}

void help_print_overview(FILE *stream)
{
	fputs("Usage: dwell COMMAND [FLAG]...\n\nShows " HELP_TAGLINE ".\n\nCommands:\n", stream);
	for (const struct command *command = command_table; command->name; command++)
		fprintf(stream, "  %-12s%s\n", command->name, command->summary);
	fputs("  help        Show this help, or with a command's name its flags\n\n"
	      "Flags:\n  --help      Show this help\n  --version   Show the version\n\n"
	      "Examples:\n  sudo dwell record -o flame.svg -- make\n  sudo dwell serve &\n"
	      "  dwell top\n  go tool pprof 'http://" DEFAULT_ADDRESS "/profile?seconds=30'\n",
	      stream);
}

void help_print_command(const struct command *command)
{
	g_auto(GStrv) paragraphs = g_strsplit(command->description ?: "", "\n", 0);
	g_auto(GStrv) examples = g_strsplit(command->examples ?: "", "\n", 0);

	printf("Usage: dwell %s %s\n\n%s.\n\n", command->name, command_syntax(command),
	       command->summary);
	for (char **paragraph = paragraphs; *paragraph; paragraph++) {
		print_wrapped(0, *paragraph);
		putchar('\n');
	}
	puts("Flags:");
	options_explain(command, print_option);
	for (char **example = examples; *example; example++)
		printf("%s  %s\n", example == examples ? "\nExamples:\n" : "", *example);
}
