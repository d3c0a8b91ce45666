#include "object/sites.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/text.h"
#include "object/naming.h"

/* The sites' facts follow, then their names, then the hints. */
struct encoding {
	struct sites_summary summary;
	uint32_t site_count, hint_count;
};

static int compare_sites(const void *a, const void *b)
{
	const struct object_site *x = a, *y = b;

	return strcmp(x->name, y->name) ?: compare_numbers(x->facts.offset, y->facts.offset);
}

static void encode_name(const char *name, struct buffer *out)
{
	auto_free char *fitted = text_fit(name, NAMING_MAX_STRING_BYTES);

	buffer_append(out, fitted, strlen(fitted) + 1);
}

void object_sites_encode(const struct object_sites *sites, struct buffer *out)
{
	struct encoding head = { sites->summary, sites->list.count, sites->hints.count };

	buffer_append(out, &head, sizeof(head));
	array_foreach(site, &sites->list)
		buffer_append(out, &site->facts, sizeof(site->facts));
	array_foreach(site, &sites->list)
		encode_name(site->name, out);
	array_foreach(hint, &sites->hints)
		encode_name(*hint, out);
}

static bool is_sound(const struct object_site *site)
{
	const struct site_facts *facts = &site->facts;

	return site->name[0] && facts->fault < FAULT_COUNT && facts->hazard < HAZARD_COUNT &&
	       (facts->fault || facts->offset) && facts->offset <= INT64_MAX &&
	       facts->semaphore_offset <= UINT32_MAX && facts->semaphore_offset % 2 == 0;
}

int object_sites_decode(struct object_sites *sites, const struct buffer *bytes)
{
	struct cursor rest = { .at = (const uint8_t *)bytes->data, .left = bytes->size };
	auto_buffer strings = { 0 };
	struct encoding head;

	if (cursor_take(&rest, sizeof(head)).failed)
		return -ENOEXEC;
	memcpy(&head, bytes->data, sizeof(head));

	struct cursor facts = cursor_take(&rest, head.site_count * sizeof(struct site_facts));

	buffer_append(&strings, rest.at, rest.left);
	if (rest.failed || head.site_count > SITES_MAX_COUNT || head.hint_count > SITES_MAX_HINTS ||
	    !naming_clean_strings(&strings))
		return -ENOEXEC;

	struct cursor names = { .at = (const uint8_t *)strings.data, .left = strings.size };
	bool are_sound = true;

	sites->summary = head.summary;
	for (size_t i = 0; i < head.site_count; i++) {
		struct object_site *site = array_extend(&sites->list, 1);

		memcpy(&site->facts, facts.at + i * sizeof(site->facts), sizeof(site->facts));
		site->name = xstrdup(cursor_string(&names));
		are_sound &= is_sound(site);
	}
	for (size_t i = 0; i < head.hint_count; i++)
		array_push(&sites->hints, xstrdup(cursor_string(&names)));
	if (!are_sound || names.failed || names.left) {
		object_sites_clear(sites);
		return -ENOEXEC;
	}
	array_sort(&sites->list, compare_sites);
	return 0;
}

void object_sites_clear(struct object_sites *sites)
{
	array_foreach(site, &sites->list)
		free(site->name);
	array_foreach(hint, &sites->hints)
		free(*hint);
	array_free(&sites->list);
	array_free(&sites->hints);
	sites->summary = (struct sites_summary){ 0 };
}
