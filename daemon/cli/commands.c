#include "cli/commands.h"

#include <errno.h>

#include "base/log.h"

static const struct query_kind record_parameters = {
	.groups = QUERY_NEXT | QUERY_VIEW | QUERY_PROBE_TARGETS,
};
static const struct query_kind top_parameters = {
	.groups = QUERY_PAST | QUERY_FILTERS | QUERY_PATTERNS, .defaults = "last=" TOP_DEFAULT_SPAN
};
static const struct query_kind query_parameters = {
	.groups = QUERY_TIME | QUERY_BASE | QUERY_VIEW | QUERY_PROBES,
	.defaults = "seconds=30&format=text",
};
static const struct query_kind stalls_parameters = {
	.groups = QUERY_TIME | QUERY_FILTERS | QUERY_PATTERNS | QUERY_STALLS,
	.defaults = "last=5m&limit=" STALLS_DEFAULT_LIMIT,
	.parts = SELECT_STALLS | SELECT_THREADS
};
static const struct query_kind report_parameters = { .groups = QUERY_BASE_LABELS | QUERY_VIEW,
						     .defaults = "format=text" };

const struct command command_table[] = {
	{ "serve", FLAGS_SERVE, OPERANDS_NONE, command_serve,
	  "Profile this machine and serve the profiles over HTTP",
	  .description =
		  "The scope is the union of all --cgroup and --pid flags. Without any, it is everything in dwell's PID namespace.",
	  .examples = "sudo dwell serve\n"
		      "sudo dwell serve --pid 1234 --listen unix:/run/dwell.sock" },
	{ "record", FLAGS_RECORD, OPERANDS_COMMAND, command_record,
	  "Run a command and profile it, without a daemon",
	  .description =
		  "Profiles the command and all its descendants from its first instruction to its exit, writes dwell.pb.gz or the file of -o, and prints a summary on stderr. Signals and the terminal are the command's. Under sudo it runs as the user who called sudo, who also owns the file.\n"
		  "With --pid or --cgroup in place of a command, it profiles those until --seconds have passed, the processes have ended, or Ctrl-C is pressed.\n"
		  "The exit status is the command's, or 128 plus the signal that ended it; 125 if dwell failed, 126 if the command cannot be run, and 127 if it was not found.",
	  .examples = "sudo dwell record -- make -j8\n"
		      "sudo dwell record --type wall -o slow.svg -- ./server --once\n"
		      "sudo dwell record --pid 1234 --seconds 10 --report hotpath -o -",
	  .parameters = &record_parameters },
	{ "top", FLAGS_TOP, OPERANDS_NONE, command_top,
	  "Show a live table of who runs and who waits",
	  .description =
		  "100% is one thread all the time. RUNNABLE is waiting for a CPU, IDLE is a known wait for work, and BLOCKED is every other wait. Press ? for the keys. If standard output is no terminal, it prints the table once.",
	  .examples = "dwell top --by thread --sort blocked\n"
		      "dwell top --by function --comm postgres --last 1m | head",
	  .parameters = &top_parameters },
	{ "query", FLAGS_QUERY, OPERANDS_NONE, command_query, "Fetch a profile from the daemon",
	  .description =
		  "The flags are the parameters of /profile. It prints a text report, unless --format or the extension of -o says otherwise.",
	  .examples = "dwell query --last 5m --report hotpath\n"
		      "dwell query --last 1h --type offcpu --idle false --comm!=sshd -o waits.svg",
	  .parameters = &query_parameters },
	{ "stalls", FLAGS_STALLS, OPERANDS_NONE, command_stalls,
	  "List the longest single waits, and who ended them",
	  .description =
		  "Waits that are still going on are among them, and those with the same stacks share an entry. Idle waits are hidden, unless --all or --idle is given.",
	  .examples = "dwell stalls --last 1h --min 100ms --reason lock\n"
		      "dwell stalls --ongoing true",
	  .parameters = &stalls_parameters },
	{ "threads", FLAGS_THREADS, OPERANDS_NONE, command_threads,
	  "Show what every thread is doing now",
	  .description =
		  "Threads of a program that have the same state and stack share an entry. Idle ones come last.",
	  .examples = "dwell threads --pid 1234\n"
		      "dwell threads --idle false",
	  .parameters = &query_kind_threads },
	{ "report", FLAGS_REPORT, OPERANDS_FILES, command_report,
	  "Merge and render saved pprof files",
	  .description =
		  "The files may be dwell's or another profiler's, and - is standard input. It prints a text report, unless --format or the extension of -o says otherwise.",
	  .examples = "dwell report dwell.pb.gz --report tree\n"
		      "dwell report --base before.pb.gz after.pb.gz -o change.svg\n"
		      "dwell report --base before.pb.gz after.pb.gz --fail-above 10%",
	  .parameters = &report_parameters },
	{ "events", FLAGS_OTHERS, OPERANDS_BINARY, command_events,
	  "List the kernel's tracepoints, or a program's USDT markers",
	  .description =
		  "Each line is a value for --event. The tracepoints take root to list. BINARY is a path, a program on PATH or a library's name, such as libc.\n"
		  "GLOB keeps the events that it matches, in whole or after a colon. Without BINARY it needs one of the characters * ? [ or :.",
	  .examples = "sudo dwell events 'block:*'\n"
		      "dwell events python3\n"
		      "dwell events /proc/1234/exe 'query*'" },
	{ "check", FLAGS_CHECK, OPERANDS_NONE, command_check,
	  .summary =
		  "List the kernel features and privileges that dwell needs, and validate its settings" },
	{ "manual", FLAGS_OTHERS, OPERANDS_NONE, command_manual, "Print the man page",
	  .examples = "dwell manual | man -l -" },
	{ "completion", FLAGS_OTHERS, OPERANDS_NONE, command_completion,
	  "Print the completion script for bash", .examples = "source <(dwell completion)" },
	{ 0 },
};

const struct command *command_find(const char *name)
{
	for (const struct command *command = command_table; command->name; command++)
		if (strcmp(command->name, name) == 0)
			return command;
	return NULL;
}

const char *command_syntax(const struct command *command)
{
	static const char *const syntaxes[] = {
		[OPERANDS_NONE] = "[FLAG]...",
		[OPERANDS_FILES] = "[FLAG]... FILE...",
		[OPERANDS_BINARY] = "[BINARY] [GLOB]",
		[OPERANDS_COMMAND] = "[FLAG]... [-- COMMAND [ARGUMENT]...]",
	};

	return syntaxes[command->operands];
}

int command_refuse(const struct settings *settings, const char *problem)
{
	size_t length = strlen(problem);

	/* The refusal of a parameter is a whole sentence. */
	length -= length && problem[length - 1] == '.';
	log_error(-EINVAL, "%.*s; see 'dwell %s --help'", (int)length, problem,
		  settings->command_name);
	return EXIT_USAGE;
}
