#include "collector/runtimes/python/python_sites.h"

#include <glib.h>

#include "base/memory.h"
#include "collector/runtimes/python/python_lines.h"

struct site {
	struct object_line line; /* its strings are atoms */
	uint32_t pid;
	bool is_fresh; /* it has been sent since the latest drain */
	bool is_withdrawn;
};

enum {
	/* A map's slots can be three times its entries. */
	SITE_BYTES = 3 * (sizeof(uint64_t) + sizeof(struct site))
};

void python_sites_init(struct python_sites *sites, const struct namer *namer,
		       const struct announced *announced, size_t limit_bytes)
{
	*sites = (struct python_sites){ .namer = namer,
					.announced = announced,
					.by_frame = MAP_OF(uint64_t, struct site),
					.limit_bytes = limit_bytes };
	atoms_init(&sites->atoms);
	shares_init(&sites->shares);
}

static ssize_t site_bytes(const struct site *site)
{
	return (ssize_t)(SITE_BYTES + strlen(site->line.name) + strlen(site->line.file));
}

static void remove_site(struct python_sites *sites, struct site *site)
{
	shares_add(&sites->shares, site->pid, -site_bytes(site));
	atom_drop(site->line.name);
	atom_drop(site->line.file);
	map_remove(&sites->by_frame, map_key(&sites->by_frame, site));
}

void python_sites_clear(struct python_sites *sites)
{
	map_foreach(struct site, site, &sites->by_frame)
		remove_site(sites, site);
	map_clear(&sites->by_frame);
	atoms_clear(&sites->atoms);
	shares_clear(&sites->shares);
}

static size_t used_bytes(const struct python_sites *sites)
{
	return sites->by_frame.count * SITE_BYTES + sites->atoms.size_bytes;
}

bool python_sites_are_filling(const struct python_sites *sites)
{
	return used_bytes(sites) > memory_allowance(sites->limit_bytes) / 2;
}

/* Returns an atom in UTF-8. */
static const char *decode(struct python_sites *sites, const struct python_text *text)
{
	struct cursor object = { (const uint8_t *)text->object, sizeof(text->object), 0, false };
	struct cursor data = cursor_from(object, text->data_at);
	bool is_cut = text->size_bytes > data.left;
	bool is_string = text->width == 1 || text->width == 2 || text->width == 4;
	auto_buffer utf8 = { 0 };

	data.left = is_string ? MIN(data.left, text->size_bytes) : 0;
	while (is_string && data.left >= text->width) {
		gunichar character = cursor_unsigned(&data, text->width);
		char bytes[6];

		if (!character || !g_unichar_validate(character))
			character = 0xfffd;
		buffer_append(&utf8, bytes, g_unichar_to_utf8(character, bytes));
	}
	if (utf8.size && is_cut)
		buffer_printf(&utf8, "...#%08x", (uint32_t)(text->hash >> 32));
	return atom_get(&sites->atoms, utf8.data ?: "");
}

static struct object_line describe(struct python_sites *sites,
				   const struct python_site_record *record)
{
	struct cursor table = { .at = (const uint8_t *)(record + 1),
				.left = record->header.size_bytes - sizeof(*record) };
	const char *name = decode(sites, &record->name);
	/* In the oldest format, the end of what was read looks like the last line. */
	bool has_lines = table.left == record->lines_bytes;

	return (struct object_line){
		.name = name,
		.system_name = name,
		.file = decode(sites, &record->file),
		.line = has_lines || record->minor_version > 9
				? python_line_of(record->minor_version, table, record->first_line,
						 record->instruction)
				: 0,
		.start_line = MAX(record->first_line, 0),
	};
}

bool python_sites_add(struct python_sites *sites, const struct python_site_record *record)
{
	struct site *site = map_get(&sites->by_frame, &record->frame);
	size_t fill_bytes = shares_fill(&sites->shares, record->pid, used_bytes(sites));

	if (!site && fill_bytes > memory_allowance(sites->limit_bytes)) {
		announced_withdraw(sites->announced, record->frame);
		return false;
	}
	if (!site) {
		site = map_put(&sites->by_frame, &record->frame, NULL);
		site->line = describe(sites, record);
		site->pid = record->pid;
		shares_add(&sites->shares, site->pid, site_bytes(site));
	}
	site->is_fresh = true;
	return true;
}

const struct object_line *python_sites_find(const struct python_sites *sites, uint64_t frame)
{
	const struct site *site = map_get(&sites->by_frame, &frame);

	return site && site->line.name[0] ? &site->line : NULL;
}

void python_sites_forget(struct python_sites *sites)
{
	map_foreach(struct site, site, &sites->by_frame) {
		const uint64_t *frame = map_key(&sites->by_frame, site);

		if (site->is_fresh || namer_is_held(sites->namer, *frame)) {
			site->is_fresh = false;
			site->is_withdrawn = false;
		} else if (site->is_withdrawn) {
			remove_site(sites, site);
		} else {
			announced_withdraw(sites->announced, *frame);
			site->is_withdrawn = true;
		}
	}
	map_shrink(&sites->by_frame);
	map_shrink(&sites->atoms.by_hash);
}
