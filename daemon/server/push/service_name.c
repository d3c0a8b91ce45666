#include "server/push/service_name.h"

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>

#include "base/alloc.h"

/* systemd writes a dash within a part of a name as \x2d. */
#define DASH "(?:[-_]|\\\\x2d)"
#define SEPARATOR "(?:" DASH "|[.:@])"
#define UUID "[0-9a-f]{8}(?:" DASH "[0-9a-f]{4}){3}" DASH "[0-9a-f]{12}"
#define WORD_END "(?![0-9A-Za-z])"
/* A UUID; hex digits, which are too many to be a word; a long number; or one of Docker Swarm's and
 * BuildKit's IDs. */
#define ID                                                                                         \
	"(?:" UUID "|[0-9a-f]{12,}|(?=[a-f]*\\d)[0-9a-f]{8,}|\\d{6,}|"                             \
	"(?=[a-z]*\\d)[0-9a-z]{25})" WORD_END

/* The unit of one container: of its processes, its monitor or its health check. */
#define CONTAINER_UNIT                                                                             \
	"(?:^|-)[0-9a-f]{64}(?:-.*)?\\.(?:scope|service)$|^docker-[0-9a-z]{25}\\.scope$"

/* Each is applied in turn, wherever it matches. */
static const struct {
	const char *pattern, *replacement;
} rewrites[] = {
	/* Units for one login, command or connection. */
	{ "^(session|run|app|tmux-spawn|vte-spawn|ansible|snap)[-.].*\\d.*\\.scope$", "\\1.scope" },
	{ "^run-.*\\d.*\\.service$", "run.service" },
	{ "^([^@]+@)\\d+-.*[-:]\\d+\\.service$", "\\1.service" },
	{ "^dbus-:[\\d.]+-([^@]+@)\\d+\\.service$", "dbus-\\1.service" },
	/* Amazon ECS adds the revision of the task, and Swarm the number of the replica. */
	{ "^(ecs-.+)-\\d+(-.+-[0-9a-f]{20})$", "\\1\\2" },
	{ "\\.\\d+(\\.[0-9a-z]{25})$", "\\1" },
	/* An ID, with one of the separators beside it. */
	{ "^" ID SEPARATOR "?", "" },
	{ "@" ID, "@" },
	{ SEPARATOR ID, "" },
	{ "(?<=[a-z])\\d{6,}" WORD_END, "" },
	/* libvirt numbers each start of a machine. The rest of that name was chosen. */
	{ "^(machine-(?:qemu|lxc))" DASH "\\d+", "\\1" },
	/* Any other scope is made for processes that exist already, so a number in it is theirs. */
	{ "^machine-.*(*SKIP)(*FAIL)|" DASH "\\d+(?=(?:" SEPARATOR ".*)?\\.scope$)", "" },
};

static GRegex *container_unit, *patterns[COUNT_OF(rewrites)];

static void compile_patterns(void)
{
	container_unit = g_regex_new(CONTAINER_UNIT, 0, 0, NULL);
	for (size_t i = 0; i < COUNT_OF(rewrites); i++)
		patterns[i] = g_regex_new(rewrites[i].pattern, 0, 0, NULL);
}

char *service_name_make_lasting(const char *name, const char *comm)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, compile_patterns);

	/* Where the runtime makes no unit, such a process is known by its comm too. */
	bool is_nameless = *comm && g_regex_match(container_unit, name, 0, NULL);
	char *lasting = xstrdup(is_nameless ? comm : name);

	for (size_t i = 0; i < COUNT_OF(rewrites); i++) {
		char *next = g_regex_replace(patterns[i], lasting, -1, 0, rewrites[i].replacement,
					     0, NULL);

		if (!next)
			continue;
		free(lasting);
		lasting = next;
	}
	return lasting;
}
