/* The names that container runtimes keep in files. Only root's own directories are read: those of
 * rootless runtimes are a user's to fill, and JSON from there would be parsed with privileges. */
#include <dirent.h>
#include <fcntl.h>
#include <glib.h>
#include <json-c/json.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "collector/reader/owner.h"

enum {
	MAX_JSON_BYTES = 4 << 20,
	/* The kubelet cuts a log's name here, before it adds ".log". */
	MAX_LOG_STEM_BYTES = 251,
	/* Fewer digits of an ID could be another container's. */
	MIN_ID_DIGITS = 12,
};

static void learn(char **field, const char *value)
{
	if (!*field && value && *value)
		*field = xstrdup(value);
}

/* "POD_NAMESPACE_CONTAINER-ID.log" */
static bool read_container_log_name(char **parts, size_t stem_length, struct owner *owner)
{
	char *dash = strrchr(parts[2], '-');

	if (!dash || !g_str_has_suffix(dash, ".log"))
		return false;

	*strrchr(dash, '.') = '\0';

	const char *id = dash + 1;
	size_t digits = strlen(id);
	bool is_whole_or_cut = digits == strlen(owner->container_id) ||
			       (stem_length == MAX_LOG_STEM_BYTES && digits >= MIN_ID_DIGITS);

	if (!is_whole_or_cut || !g_str_has_prefix(owner->container_id, id))
		return false;
	*dash = '\0';
	learn(&owner->k8s_pod, parts[0]);
	learn(&owner->k8s_namespace, parts[1]);
	learn(&owner->container_name, parts[2]);
	return true;
}

/* "NAMESPACE_POD_UID". It also serves a pod's sandbox, which has no log of its own. */
static bool read_pod_log_name(char **parts, size_t stem_length, struct owner *owner)
{
	(void)stem_length;
	if (strcmp(parts[2], owner->k8s_pod_uid) != 0)
		return false;
	learn(&owner->k8s_namespace, parts[0]);
	learn(&owner->k8s_pod, parts[1]);
	return true;
}

/* Kubernetes' own names hold no '_', so it joins three of them with that. */
static void scan_log_names(const char *root_dir, const char *dir,
			   bool (*read_name)(char **parts, size_t stem_length, struct owner *owner),
			   struct owner *owner)
{
	auto_free char *path = xasprintf("%s/%s", root_dir, dir);
	DIR *listing = opendir(path);
	bool is_found = false;

	if (!listing)
		return;
	for (struct dirent *entry; !is_found && (entry = readdir(listing));) {
		char **parts = g_strsplit(entry->d_name, "_", 0);

		is_found = g_strv_length(parts) == 3 &&
			   read_name(parts, strlen(entry->d_name) - strlen(".log"), owner);
		g_strfreev(parts);
	}
	closedir(listing);
}

/* Returns NULL unless @path is a regular file of JSON within the limit. */
static json_object *read_json(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	auto_buffer text = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    buffer_read_fd(&text, fd, MAX_JSON_BYTES) < 0)
		return NULL;
	return json_tokener_parse(text.data);
}

/* Returns the string at a JSON pointer such as "/names/0", or NULL. */
static const char *string_at(json_object *json, const char *pointer)
{
	json_object *value;

	if (json_pointer_get(json, pointer, &value) != 0 ||
	    !json_object_is_type(value, json_type_string))
		return NULL;
	return json_object_get_string(value);
}

static void read_docker_name(const char *root_dir, struct owner *owner)
{
	auto_free char *path = xasprintf("%s/var/lib/docker/containers/%s/config.v2.json", root_dir,
					 owner->container_id);
	json_object *config = read_json(path);
	const char *name = string_at(config, "/Name");

	if (name)
		learn(&owner->container_name, name + (*name == '/'));
	json_object_put(config);
}

static void read_podman_name(const char *root_dir, const char *file, struct owner *owner)
{
	auto_free char *path =
		xasprintf("%s/var/lib/containers/storage/overlay-containers/%s", root_dir, file);
	json_object *list = read_json(path);
	size_t count =
		json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;

	for (size_t i = 0; i < count; i++) {
		json_object *container = json_object_array_get_idx(list, i);

		if (g_strcmp0(string_at(container, "/id"), owner->container_id) == 0)
			learn(&owner->container_name, string_at(container, "/names/0"));
	}
	json_object_put(list);
}

void owner_read_names(const char *root_dir, struct owner *owner)
{
	if (owner->container_id)
		scan_log_names(root_dir, "var/log/containers", read_container_log_name, owner);
	if (owner->k8s_pod_uid && !owner->k8s_pod)
		scan_log_names(root_dir, "var/log/pods", read_pod_log_name, owner);
	/* A runtime's name for a pod's container is a generated one that nobody knows it by. */
	if (!owner->container_id || owner->k8s_pod || owner->k8s_pod_uid)
		return;
	read_docker_name(root_dir, owner);
	if (!owner->container_name)
		read_podman_name(root_dir, "containers.json", owner);
	/* Those started with --rm. */
	if (!owner->container_name)
		read_podman_name(root_dir, "volatile-containers.json", owner);
}
