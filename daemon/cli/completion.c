/* The completion script for bash. It needs nothing of the bash-completion package. */
#include <stdio.h>

#include "cli/options.h"

/* What compgen offers for a value, by the value's name. */
static const struct {
	const char *value_name, *arguments;
} sources[] = {
	{ "FILE", "-f" },
	{ "DIR", "-d" },
	{ "PATH", "-d" },
	{ "PID", "-W \"$(cd /proc && echo [0-9]*)\"" },
};

static const char *const operand_sources[] = { [OPERANDS_NONE] = "",
					       [OPERANDS_FILES] = "-f",
					       [OPERANDS_BINARY] = "-fc",
					       [OPERANDS_COMMAND] = "-c" };

static const char script[] =
	"_dwell_offer() {\n"
	"    [[ $1 == -[fd]* ]] && compopt -o filenames 2>/dev/null\n"
	"    mapfile -t COMPREPLY < <(compgen \"$@\" -- \"$word\")\n"
	"}\n\n"
	"_dwell() {\n"
	"    local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} flags operands at\n"
	"    COMPREPLY=()\n"
	"    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then\n"
	"        _dwell_offer -W \"$(_dwell_commands)\"\n"
	"        return\n"
	"    fi\n"
	"    _dwell_flags\n"
	"    # bash makes three words of --flag=value.\n"
	"    [[ $word == = ]] && word=\n"
	"    for ((at = 2; at < COMP_CWORD; at++)); do\n"
	"        local flag=${COMP_WORDS[at]%!}\n"
	"        if _dwell_value \"$flag\" :; then\n"
	"            [[ ${COMP_WORDS[at + 1]} == = ]] && ((at++))\n"
	"            if ((++at >= COMP_CWORD)); then\n"
	"                _dwell_value \"$flag\" _dwell_offer\n"
	"                return\n"
	"            fi\n"
	"        elif [[ $operands == -c && ($flag == -- || $flag != -*) ]]; then\n"
	"            [[ $flag == -- ]] && ((at++))\n"
	"            if declare -F _command_offset >/dev/null; then\n"
	"                _command_offset \"$at\"\n"
	"            elif ((at == COMP_CWORD)); then\n"
	"                _dwell_offer -c\n"
	"            else\n"
	"                _dwell_offer -f\n"
	"            fi\n"
	"            return\n"
	"        fi\n"
	"    done\n"
	"    if [[ $word == -* || -z $operands ]]; then\n"
	"        _dwell_offer -W \"$flags\"\n"
	"    else\n"
	"        _dwell_offer \"$operands\"\n"
	"    fi\n"
	"}\n\n"
	"complete -F _dwell dwell\n";

static void print_flags(const struct command *command)
{
	auto_options options = options_list(command);

	printf("    %s) operands=%s flags='", command->name, operand_sources[command->operands]);
	array_foreach(option, &options.list)
		printf(" --%s", option->name);
	puts("' ;;");
}

static void print_source(const struct command_option *option)
{
	if (option->choices) {
		printf("\"$2\" -W '%s'", option->choices);
		return;
	}
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		if (strcmp(sources[i].value_name, option->value_name) == 0)
			printf("\"$2\" %s", sources[i].arguments);
}

static void print_values(const struct command *command)
{
	auto_options options = options_list(command);

	array_foreach(option, &options.list) {
		if (!option->value_name)
			continue;
		printf("    %s--%s", command->name, option->name);
		if (option->flag && option->flag->letter)
			printf(" | %s-%s", command->name, option->flag->letter);
		fputs(") ", stdout);
		print_source(option);
		puts(" ;;");
	}
}

int command_completion(const struct settings *settings)
{
	const struct command *command;

	(void)settings;
	fputs("# Completion for dwell, as printed by `dwell completion`.\n\n"
	      "_dwell_commands() {\n    echo help --help --version",
	      stdout);
	for (command = command_table; command->name; command++)
		printf(" %s", command->name);
	puts("\n}\n\n_dwell_flags() {\n    case $command in");
	for (command = command_table; command->name; command++)
		print_flags(command);
	puts("    esac\n}\n\n"
	     "# Fails unless the flag $1 takes a value. Calls $2 with compgen's arguments for that.\n"
	     "_dwell_value() {\n    case $command$1 in");
	for (command = command_table; command->name; command++)
		print_values(command);
	printf("    *) return 1 ;;\n    esac\n}\n\n%s", script);
	return 0;
}
