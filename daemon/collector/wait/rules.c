#include "collector/wait/rules.h"

#include <errno.h>
#include <glib.h>

#include "base/problem.h"

static int find_verdict(const char *const *verdicts, const char *word, struct buffer *problem)
{
	for (int i = 0; verdicts[i]; i++)
		if (g_ascii_strcasecmp(verdicts[i], word) == 0)
			return i;
	buffer_printf(problem, "a rule cannot begin with \"%.64s\"; begin with one of", word);
	while (*verdicts)
		buffer_printf(problem, " %s", *verdicts++);
	return -EINVAL;
}

static int parse_line(rule_list *rules, const char *line, const char *const *verdicts,
		      struct buffer *problem)
{
	g_auto(GStrv) words = NULL;

	if (!*line || *line == '#')
		return 0;
	if (!g_shell_parse_argv(line, NULL, &words, NULL))
		return refuse(problem, "a quote is not closed");

	int r = find_verdict(verdicts, words[0], problem);

	if (r < 0)
		return r;
	if (!words[1])
		return refuse(problem, "\"%s\" needs a condition, such as a function's name",
			      words[0]);

	struct rule *rule = array_extend(rules, 1);

	rule->verdict = r;
	for (char **word = words + 1; *word && r >= 0; word++)
		r = condition_parse(*word, array_extend(&rule->conditions, 1), problem);
	return r;
}

int rules_parse(rule_list *rules, const char *text, const char *const *verdicts,
		struct buffer *problem)
{
	g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", text, 0, 0);
	auto_buffer fault = { 0 };

	for (size_t i = 0; lines[i]; i++)
		if (parse_line(rules, g_strstrip(lines[i]), verdicts, &fault) < 0)
			return refuse(problem, "%zu: %s", i + 1, fault.data);
	return 0;
}

static bool rule_matches(const struct rule *rule, const struct site *site)
{
	array_foreach(condition, &rule->conditions)
		if (!condition_holds(*condition, site))
			return false;
	return true;
}

int rules_judge(const rule_list *rules, const struct site *site, int verdict)
{
	array_foreach(rule, rules)
		if ((verdict == RULES_ANY_VERDICT || verdict == rule->verdict) &&
		    rule_matches(rule, site))
			return rule->verdict;
	return -ENOENT;
}

void rules_clear(rule_list *rules)
{
	array_foreach(rule, rules) {
		array_foreach(condition, &rule->conditions)
			condition_free(*condition);
		array_free(&rule->conditions);
	}
	array_free(rules);
}
