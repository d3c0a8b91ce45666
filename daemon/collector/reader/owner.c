/* What a cgroup's path says about its processes. */
#include "collector/reader/owner.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
	CONTAINER_ID_DIGITS = 64,
	POD_UID_LENGTH = 36,
	STATIC_POD_UID_LENGTH = 32,
};

/* An ID ends its component, before any ".scope", and a runtime's name may lead to it:
 * "docker-ID.scope", "crio-ID", "ID", "….slice:cri-containerd:ID". */
static char *parse_container_id(const char *component)
{
	size_t length = strlen(component);

	if (g_str_has_suffix(component, ".scope"))
		length -= strlen(".scope");
	if (length < CONTAINER_ID_DIGITS)
		return NULL;

	const char *id = component + length - CONTAINER_ID_DIGITS;

	if (strspn(id, "0123456789abcdef") != CONTAINER_ID_DIGITS ||
	    (id > component && id[-1] != '-' && id[-1] != ':'))
		return NULL;
	/* conmon watches a container from outside it. */
	if (strstr(component, "-conmon-"))
		return NULL;
	return xasprintf("%.*s", CONTAINER_ID_DIGITS, id);
}

/* "podUID", or "kubepods-QOS-podUID.slice" with '_' for each dash. */
static char *parse_pod_uid(const char *component)
{
	const char *start = g_str_has_prefix(component, "pod") ? component : NULL;

	if (strstr(component, "kubepods") && (start = strstr(component, "-pod")))
		start++;
	if (!start)
		return NULL;
	start += strlen("pod");

	size_t length = strspn(start, "0123456789abcdef-_");

	if ((length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH) ||
	    (start[length] && !g_str_has_prefix(start + length, ".slice")))
		return NULL;
	return g_strdelimit(xasprintf("%.*s", (int)length, start), "_", '-');
}

static bool is_slice(const char *component)
{
	return g_str_has_suffix(component, ".slice");
}

/* The kinds of unit that have processes. */
static bool is_unit(const char *component)
{
	static const char *const suffixes[] = { ".service", ".scope", ".socket", ".mount",
						".swap" };
	const char *suffix = strrchr(component, '.');

	for (size_t i = 0; suffix && suffix > component && i < COUNT_OF(suffixes); i++)
		if (strcmp(suffix, suffixes[i]) == 0)
			return true;
	return false;
}

static bool is_user_manager(const char *unit)
{
	return g_str_has_prefix(unit, "user@") && g_str_has_suffix(unit, ".service");
}

/* The unit is the first component that is not a slice. What lies below it is the unit's own
 * business, unless it is a user's systemd, which starts the same scheme over. */
static char *find_unit(char **components)
{
	const char *unit = NULL;

	for (; *components; components++) {
		/* systemd escapes with '_' a name that could clash with a file of the kernel's. */
		const char *name = *components + (**components == '_');

		if (!*name || strcmp(name, "..") == 0 || is_slice(name))
			continue;
		if (!is_unit(name))
			break;
		unit = name;
		if (!is_user_manager(unit))
			break;
	}
	return unit ? xstrdup(unit) : NULL;
}

void owner_from_cgroup(const char *cgroup_path, struct owner *owner)
{
	char **components = g_strsplit(cgroup_path, "/", 0);

	*owner = (struct owner){ .unit = find_unit(components) };
	/* Where containers nest, the innermost is the workload. */
	for (size_t i = g_strv_length(components); i--;) {
		owner->container_id = owner->container_id ?: parse_container_id(components[i]);
		owner->k8s_pod_uid = owner->k8s_pod_uid ?: parse_pod_uid(components[i]);
	}
	g_strfreev(components);
}

void owner_clear(struct owner *owner)
{
	free(owner->unit);
	free(owner->container_id);
	free(owner->container_name);
	free(owner->k8s_pod);
	free(owner->k8s_namespace);
	free(owner->k8s_pod_uid);
	*owner = (struct owner){ 0 };
}
