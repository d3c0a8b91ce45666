#include "cli/record/leftovers.h"

#include <sys/param.h>

#include "base/buffer.h"

enum {
	MAX_NAMED_PROCESSES = 3
};

static bool is_listed(const struct leftovers *leftovers, pid_t pid)
{
	array_foreach(leftover, &leftovers->list)
		if (leftover->pid == pid)
			return true;
	return false;
}

struct leftovers leftovers_find(const struct profile *profile)
{
	struct leftovers leftovers = { 0 };
	size_t count;
	const struct profile_stall *threads = profile_get_stalls(profile, PROFILE_THREADS, &count);

	for (size_t i = 0; i < count; i++) {
		const uint32_t *labels = profile_get_labels(profile, threads[i].labels)->values;
		pid_t pid = (pid_t)labels[LABEL_PID] - 1;
		const char *comm = profile_get_string(profile, labels[LABEL_COMM]);

		if (pid > 0 && !is_listed(&leftovers, pid))
			array_push(&leftovers.list, (struct leftover){ pid, xstrdup(comm) });
	}
	return leftovers;
}

char *leftovers_describe(const struct leftovers *leftovers)
{
	size_t count = leftovers->list.count;
	struct buffer text = { 0 };

	for (size_t i = 0; i < MIN(count, MAX_NAMED_PROCESSES); i++)
		buffer_printf(&text, "%s%s[%d]", i ? ", " : "", leftovers->list.items[i].comm,
			      leftovers->list.items[i].pid);
	if (count > MAX_NAMED_PROCESSES)
		buffer_printf(&text, " and %zu more", count - MAX_NAMED_PROCESSES);
	return text.data;
}

void leftovers_clear(struct leftovers *leftovers)
{
	array_foreach(leftover, &leftovers->list)
		free(leftover->comm);
	array_free(&leftovers->list);
}
