#include "wait/condition.h"

#include <errno.h>
#include <glib.h>

typedef ARRAY(GPatternSpec *) alternatives;

struct condition {
	const struct subject *subject;
	bool is_negated;
	ARRAY(alternatives) steps; /* only frames and python have more than one */
};

struct subject {
	const char *name;
	bool (*matches)(const struct condition *condition, const struct site *site);
	enum label_key label;
	const char *const *choices; /* all its values and then NULL, if they are a closed set */
};

/* In the order of their bits in enum wait_flag. */
static const char *const fact_names[] = {
	"preempted", "throttled", "stopped", "uninterruptible", "no-load", "io",     "memory",
	"pipe",      "socket",    "disk",    "no-descriptors",  "mutex",   "thread", NULL,
};
_Static_assert(1 << (COUNT_OF(fact_names) - 2) == WAIT_ON_THREAD, "each fact has a name");

static bool is_one_of(const alternatives *patterns, const char *text)
{
	array_foreach(pattern, patterns)
		if (g_pattern_spec_match_string(*pattern, text))
			return true;
	return false;
}

static bool matches_label(const struct condition *condition, const struct site *site)
{
	return is_one_of(condition->steps.items, site->labels[condition->subject->label]);
}

static bool matches_syscall(const struct condition *condition, const struct site *site)
{
	return is_one_of(condition->steps.items, site_syscall(site));
}

static bool matches_depth(const struct condition *condition, const struct site *site)
{
	return *site->depth && is_one_of(condition->steps.items, site->depth);
}

static bool matches_fact(const struct condition *condition, const struct site *site)
{
	for (unsigned i = 0; fact_names[i]; i++)
		if (site->facts.flags & 1U << i && is_one_of(condition->steps.items, fact_names[i]))
			return true;
	return false;
}

static bool matches_module(const struct condition *condition, const struct site *site)
{
	array_foreach(frame, &site->frames)
		if (is_one_of(condition->steps.items, frame->module))
			return true;
	return false;
}

static bool matches_frame(const alternatives *patterns, const struct site_frame *frame)
{
	/* Compilers give the kernel's functions suffixes such as .isra.0. */
	const char *suffix = frame->is_kernel ? strchr(frame->name, '.') : NULL;

	if (!suffix)
		return is_one_of(patterns, frame->name);

	g_autofree char *stem = g_strndup(frame->name, suffix - frame->name);

	return is_one_of(patterns, stem);
}

static bool matches_frames(const struct condition *condition, const struct site *site)
{
	for (size_t at = 0; at + condition->steps.count <= site->frames.count; at++) {
		size_t step = 0;

		while (step < condition->steps.count &&
		       matches_frame(&condition->steps.items[step], &site->frames.items[at + step]))
			step++;
		if (step == condition->steps.count)
			return true;
	}
	return false;
}

/* The innermost Python frames, as FILE:FUNCTION. Not every version tells a function's class. */
static bool matches_python(const struct condition *condition, const struct site *site)
{
	size_t step = condition->steps.count;

	for (size_t at = site->frames.count; step && at--;) {
		const struct site_frame *frame = &site->frames.items[at];
		const char *dot = strrchr(frame->name, '.');

		if (!frame->script)
			continue;

		auto_free char *text =
			xasprintf("%s:%s", frame->script, dot ? dot + 1 : frame->name);

		if (!is_one_of(&condition->steps.items[--step], text))
			return false;
	}
	return !step;
}

/* A condition without a subject has the first. */
static const struct subject subjects[] = {
	{ "frames", .matches = matches_frames },
	{ "python", .matches = matches_python },
	{ "module", .matches = matches_module },
	{ "depth", .matches = matches_depth },
	{ "syscall", .matches = matches_syscall },
	{ "fact", matches_fact, .choices = fact_names },
	{ "reason", matches_label, LABEL_REASON, label_reason_names },
	{ "comm", matches_label, .label = LABEL_COMM },
	{ "thread", matches_label, .label = LABEL_THREAD },
	{ "exe", matches_label, .label = LABEL_EXE },
	{ "unit", matches_label, .label = LABEL_UNIT },
};

static int find_subject(struct condition *condition, const char *name, size_t length,
			struct buffer *problem)
{
	condition->is_negated = length && name[length - 1] == '!';
	length -= condition->is_negated;
	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		if (strlen(subjects[i].name) == length &&
		    strncmp(subjects[i].name, name, length) == 0) {
			condition->subject = &subjects[i];
			return 0;
		}
	buffer_printf(problem, "there is no condition \"%.*s\"; use", (int)MIN(length, 64), name);
	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		buffer_printf(problem, "%s %s=", i ? "," : "", subjects[i].name);
	return -EINVAL;
}

static int add_alternative(const struct subject *subject, alternatives *step, const char *text,
			   struct buffer *problem)
{
	const char *const *choice = subject->choices;

	if (!*text) {
		buffer_printf(problem, "%s= has an empty pattern; write no spaces around =, | or ;",
			      subject->name);
		return -EINVAL;
	}
	array_push(step, g_pattern_spec_new(text));
	while (choice && *choice && !g_pattern_match_simple(text, *choice))
		choice++;
	if (!choice || *choice)
		return 0;
	buffer_printf(problem, "%s cannot be \"%.64s\"; give one of", subject->name, text);
	for (choice = subject->choices; *choice; choice++)
		buffer_printf(problem, " %s", *choice);
	return -EINVAL;
}

int condition_parse(const char *text, struct condition **out, struct buffer *problem)
{
	scoped(condition) *condition = xcalloc(1, sizeof(*condition));
	const char *equals = strchr(text, '=');
	int r = 0;

	condition->subject = &subjects[0];
	if (equals && find_subject(condition, text, equals - text, problem) < 0)
		return -EINVAL;

	auto_free char *value = xstrdup(equals ? equals + 1 : text);
	const char *separators = condition->subject->matches == matches_frames ||
						 condition->subject->matches == matches_python
					 ? ";"
					 : "";

	for (char *steps = value; steps && r == 0;) {
		alternatives *step = array_extend(&condition->steps, 1);

		for (char *patterns = strsep(&steps, separators); patterns && r == 0;)
			r = add_alternative(condition->subject, step, strsep(&patterns, "|"),
					    problem);
	}
	if (r == 0)
		*out = take_ptr(condition);
	return r;
}

void condition_free(struct condition *condition)
{
	if (!condition)
		return;
	array_foreach(step, &condition->steps) {
		array_foreach(pattern, step)
			g_pattern_spec_free(*pattern);
		array_free(step);
	}
	array_free(&condition->steps);
	free(condition);
}

bool condition_holds(const struct condition *condition, const struct site *site)
{
	return condition->subject->matches(condition, site) != condition->is_negated;
}
