#include "collector/process/cgroups.h"

#define CGROUP_IDLE_NS (60 * NS_PER_S)

struct cgroup {
	struct buffer path;
	struct owner owner;
	uint64_t used_ns;
	bool is_withdrawn, is_reading;
	struct backoff retry;
};

struct lookup {
	struct job job;
	struct cgroups *cgroups;
	uint64_t id;
	const char *path;
	struct owner owner;
};

void cgroups_init(struct cgroups *cgroups, struct reader *reader, struct jobs *jobs)
{
	*cgroups = (struct cgroups){ .reader = reader,
				     .jobs = jobs,
				     .by_id = MAP_OF(uint64_t, struct cgroup) };
}

static void remove_cgroup(struct cgroups *cgroups, struct cgroup *cgroup)
{
	owner_clear(&cgroup->owner);
	buffer_clear(&cgroup->path);
	map_remove(&cgroups->by_id, map_key(&cgroups->by_id, cgroup));
}

void cgroups_clear(struct cgroups *cgroups)
{
	map_foreach(struct cgroup, cgroup, &cgroups->by_id)
		remove_cgroup(cgroups, cgroup);
	map_clear(&cgroups->by_id);
}

static int look_up(struct job *base)
{
	struct lookup *lookup = (struct lookup *)base;

	return reader_name_owner(lookup->cgroups->reader, lookup->path, &lookup->owner);
}

static void looked_up(struct job *base, int result)
{
	auto_free struct lookup *lookup = (struct lookup *)base;
	struct cgroup *cgroup = map_get(&lookup->cgroups->by_id, &lookup->id);

	lookup->cgroups->first_lookups -= !backoff_has_failed(&cgroup->retry);
	cgroup->is_reading = false;
	if (!lookup->owner.container_name)
		backoff_fail(&cgroup->retry);
	if (result < 0)
		return;
	lookup->owner.unit = take_ptr(cgroup->owner.unit);
	lookup->owner.container_id = take_ptr(cgroup->owner.container_id);
	owner_clear(&cgroup->owner);
	cgroup->owner = lookup->owner;
}

const struct owner *cgroups_use(struct cgroups *cgroups, uint64_t id, uint64_t now_ns)
{
	static const struct owner nobody;
	struct cgroup *cgroup = map_get(&cgroups->by_id, &id);

	if (!cgroup)
		return &nobody;
	cgroup->used_ns = now_ns;
	cgroup->is_withdrawn = false;
	if (cgroup->owner.container_id && !cgroup->owner.container_name && !cgroup->is_reading &&
	    !backoff_is_waiting(&cgroup->retry)) {
		struct lookup lookup = { .job = { .run = look_up, .done = looked_up },
					 .cgroups = cgroups,
					 .id = id,
					 .path = cgroup->path.data };

		cgroup->is_reading = true;
		cgroups->first_lookups += !backoff_has_failed(&cgroup->retry);
		jobs_submit(cgroups->jobs, xmemdup(&lookup, sizeof(lookup)));
	}
	return &cgroup->owner;
}

void cgroups_add(struct cgroups *cgroups, const struct cgroup_record *record)
{
	bool is_new;
	struct cgroup *cgroup = map_put(&cgroups->by_id, &record->id, &is_new);

	for (size_t i = 0; is_new && i < record->depth; i++)
		buffer_printf(&cgroup->path, "/%.*s", CGROUP_NAME_BYTES, record->names[i]);
	if (is_new && cgroup->path.size)
		owner_from_cgroup(cgroup->path.data, &cgroup->owner);
	cgroups_use(cgroups, record->id, record->header.time_ns);
}

void cgroups_forget(struct cgroups *cgroups, const struct announced *announced, uint64_t now_ns)
{
	map_foreach(struct cgroup, cgroup, &cgroups->by_id) {
		uint64_t id = *(const uint64_t *)map_key(&cgroups->by_id, cgroup);

		if (cgroup->is_reading || now_ns < cgroup->used_ns + CGROUP_IDLE_NS)
			continue;
		if (cgroup->is_withdrawn) {
			remove_cgroup(cgroups, cgroup);
		} else {
			announced_withdraw(announced, cgroup_announcement(id));
			cgroup->is_withdrawn = true;
			cgroup->used_ns = now_ns;
		}
	}
}
