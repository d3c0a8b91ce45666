/* The man page, in roff. */
#include <glib.h>

#include "base/version.h"
#include "cli/help.h"
#include "cli/options.h"
#include "cli/terminal/top.h"

/* Prints a line that is text whatever it holds, and whose flags can be pasted into a shell. */
static void print_text(const char *text)
{
	fputs("\\&", stdout);
	for (; *text; text++) {
		const char *escape = *text == '-'    ? "\\-"
				     : *text == '\\' ? "\\e"
				     : *text == '\'' ? "\\(aq"
						     : NULL;

		if (escape)
			fputs(escape, stdout);
		else
			putchar(*text);
	}
	putchar('\n');
}

static void print_entry(const char *term, const char *meaning)
{
	puts(".TP\n.B");
	print_text(term);
	print_text(meaning);
}

static void print_command(const struct command *command)
{
	g_auto(GStrv) paragraphs = g_strsplit(command->description ?: "", "\n", 0);

	printf(".SS dwell %s\n%s.\n", command->name, command->summary);
	for (char **paragraph = paragraphs; *paragraph; paragraph++) {
		puts(".PP");
		print_text(*paragraph);
	}
	options_explain(command, print_entry);
	if (command->examples) {
		puts(".PP\n.EX");
		print_text(command->examples);
		puts(".EE");
	}
}

int command_manual(const struct settings *settings)
{
	(void)settings;
	puts(".TH DWELL 1 \"\" \"dwell " DWELL_VERSION
	     "\" \"User Commands\"\n.nr HY 0\n.nh\n.ad l\n"
	     ".SH NAME\ndwell \\- show " HELP_TAGLINE "\n.SH SYNOPSIS\n.nf");
	for (const struct command *command = command_table; command->name; command++)
		printf("\\fBdwell %s\\fR %s\n", command->name, command_syntax(command));
	puts("\\fBdwell help\\fR [COMMAND]\n\\fBdwell \\-\\-version\\fR\n.fi\n.SH DESCRIPTION");
	print_text(
		"dwell is an always-on eBPF profiler. It counts the time that each thread spends running, waiting for a CPU, and blocked, by stack, and needs no frame pointers or changes to the programs. The commands serve and record need root or the capabilities that check lists, and events needs root to list tracepoints.");
	puts(".SH COMMANDS");
	for (const struct command *command = command_table; command->name; command++)
		print_command(command);
	puts(".SH KEYS OF DWELL TOP");
	for (const struct top_key *key = top_keys; key->name; key++)
		print_entry(key->name, key->help);
	puts(".SH EXIT STATUS");
	print_text(
		"0 for success, 1 for a failure, and 2 for wrong usage. dwell record passes on the status of its command.");
	puts(".SH ENVIRONMENT");
	print_entry("STATE_DIRECTORY", "The default of --data-dir.");
	print_entry("DEBUGINFOD_URLS", "Servers from which dwell serve fetches debug files.");
	print_entry("SUDO_UID, SUDO_GID", "The user for whom dwell record acts.");
	print_entry("NO_COLOR", "Turns off the bold and dim text of stalls and threads.");
	puts(".SH FILES");
	print_entry(DEFAULT_CONFIG, "The default of --config.");
	print_entry(DEFAULT_DATA_DIR, "The history.");
	puts(".SH SEE ALSO\n.BR perf (1),\n.BR top (1)");
	return 0;
}
