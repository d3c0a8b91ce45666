/* Whose process it is: its systemd unit, its container and its Kubernetes pod. */
#pragma once

/* A field is NULL where it is not known. The owner owns its strings. */
struct owner {
	char *unit, *container_id, *container_name, *k8s_pod, *k8s_namespace;
	char *k8s_pod_uid; /* not a label: it leads to the pod's names */
};

/* Overwrites @owner with what a cgroup's path tells: the unit and the IDs. No I/O. */
void owner_from_cgroup(const char *cgroup_path, struct owner *owner);

/* Adds the names that container runtimes keep for those IDs in files under @root_dir, which is
 * normally "/". It talks to no socket, but may block on those files. Kubernetes writes them just
 * after a container starts, so it is worth calling again while container_name is NULL. */
void owner_read_names(const char *root_dir, struct owner *owner);

/* Frees the strings and leaves all fields NULL. */
void owner_clear(struct owner *owner);
