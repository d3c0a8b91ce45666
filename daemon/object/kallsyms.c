#include "object/kallsyms.h"

#include <errno.h>
#include <stdio.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/jobs.h"
#include "object/kernel_regions.h"

enum {
	/* Only every so many names have their offset stored; the others are found by skipping. */
	NAME_STRIDE = 16
};

/* The kernel's own functions, which the file lists in ascending order. */
struct text {
	uint64_t start, end;
	struct kernel_span scheduler;
	ARRAY(uint32_t) offsets, name_offsets;
	struct buffer names;
	size_t last_name;
	bool is_last_global;
};

struct loaded_symbol {
	uint64_t address;
	uint32_t name;
	bool is_function; /* else it only ends the function before it */
};

/* The functions of modules and BPF programs. */
struct loaded {
	kernel_regions regions;
	ARRAY(struct loaded_symbol) symbols;
	struct buffer names;
};

typedef ARRAY(uint64_t) address_list;

/* While one runs, nothing changes the table. */
struct refresh {
	struct job job;
	struct kallsyms *kallsyms;
	address_list addresses;
	struct loaded fresh;
};

struct kallsyms {
	char *proc_dir;
	struct text text;
	struct loaded loaded;
	struct jobs *jobs;
	bool is_refreshing;
	address_list wanted; /* for the next refresh */
};

struct entry {
	uint64_t address;
	char type;
	const char *name;
	const char *owner; /* NULL for the kernel itself */
};

/* A line is "address type name", then "\t[owner]" if there is one. */
static bool parse_entry(char *line, struct entry *entry)
{
	entry->address = strtoull(line, &line, 16);
	if (line[0] != ' ' || !line[1] || line[2] != ' ')
		return false;
	entry->type = line[1];
	line += 3;
	entry->name = strsep(&line, "\t\n");
	entry->owner = line && *line++ == '[' ? strsep(&line, "]") : NULL;
	return true;
}

static bool is_function(const struct entry *entry)
{
	/* Not the padding before a function, nor an assembler's marks and labels. */
	return strchr("tTwW", entry->type) && strncmp(entry->name, "__pfx_", 6) != 0 &&
	       strncmp(entry->name, "__cfi_", 6) != 0 && entry->name[0] != '$' &&
	       entry->name[0] != '.';
}

/* Among aliases, prefers a function to the boundary of a section, and the name in the source, such
 * as __x64_sys_getpid, to the other architectures' and the static helper's. */
static int rank(const char *name, bool is_global)
{
	if (strstr(name, "_text_start") || strstr(name, "_text_end") ||
	    strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0)
		return 0;
	return strncmp(name, "__ia32_", 7) == 0 || strncmp(name, "__pi_", 5) == 0 ? 1
										  : 2 + is_global;
}

static void add_to_text(struct text *text, const struct entry *entry)
{
	if (!text->start &&
	    (strcmp(entry->name, "_stext") == 0 || strcmp(entry->name, "_text") == 0))
		text->start = entry->address;
	if (strcmp(entry->name, "_etext") == 0)
		text->end = entry->address;
	if (strcmp(entry->name, "__sched_text_start") == 0)
		text->scheduler.start = entry->address;
	if (strcmp(entry->name, "__sched_text_end") == 0)
		text->scheduler.end = entry->address;

	uint64_t offset = entry->address - text->start;
	size_t count = text->offsets.count;
	bool is_global = entry->type != 't';

	if (!text->start || text->end || !is_function(entry) || offset > UINT32_MAX ||
	    (count && offset < text->offsets.items[count - 1]))
		return;
	if (count && offset == text->offsets.items[count - 1]) {
		if (rank(entry->name, is_global) <=
		    rank(text->names.data + text->last_name, text->is_last_global))
			return;
		text->names.size = text->last_name;
	} else {
		if (count % NAME_STRIDE == 0)
			array_push(&text->name_offsets, text->names.size);
		array_push(&text->offsets, offset);
	}
	text->last_name = text->names.size;
	text->is_last_global = is_global;
	buffer_append(&text->names, entry->name, strlen(entry->name) + 1);
}

static void add_to_loaded(struct loaded *loaded, const struct entry *entry)
{
	const struct kernel_region *region = kernel_regions_find(&loaded->regions, entry->address);

	if (!region)
		return;

	bool is_own = strcmp(region->owner, entry->owner) == 0;

	if (is_own && !is_function(entry) && strchr("tT", entry->type))
		return;
	array_push(&loaded->symbols, (struct loaded_symbol){ entry->address, loaded->names.size,
							     is_own && is_function(entry) });
	if (is_own && is_function(entry))
		buffer_append(&loaded->names, entry->name, strlen(entry->name) + 1);
}

/* Of several at one address, the last is found: the function that the file lists first. */
static int compare_symbols(const void *left, const void *right)
{
	const struct loaded_symbol *a = left, *b = right;

	return compare_numbers(a->address, b->address)
		       ?: compare_numbers(a->is_function, b->is_function)
				  ?: compare_numbers(b->name, a->name);
}

/* @text is NULL once it is known. */
static int read_symbols(const char *proc_dir, struct text *text, struct loaded *loaded)
{
	auto_free char *path = xasprintf("%s/kallsyms", proc_dir);
	FILE *file = fopen(path, "re");
	char block[1 << 16], line[1024];
	struct entry entry;

	if (!file)
		return -errno;
	setbuffer(file, block, sizeof(block));
	while (fgets_unlocked(line, sizeof(line), file)) {
		if (!parse_entry(line, &entry))
			continue;
		if (entry.owner)
			add_to_loaded(loaded, &entry);
		else if (text)
			add_to_text(text, &entry);
	}

	int r = ferror(file) ? -EIO : 0;

	fclose(file);
	array_sort(&loaded->symbols, compare_symbols);
	return r;
}

static void loaded_clear(struct loaded *loaded)
{
	array_free(&loaded->regions);
	array_free(&loaded->symbols);
	buffer_clear(&loaded->names);
}

int kallsyms_load(const char *proc_dir, struct kallsyms **out)
{
	scoped(kallsyms) *kallsyms = xcalloc(1, sizeof(*kallsyms));
	struct text *text = &kallsyms->text;

	kallsyms->proc_dir = xstrdup(proc_dir);
	kernel_regions_read(proc_dir, &kallsyms->loaded.regions);

	int r = read_symbols(proc_dir, text, &kallsyms->loaded);

	if (r < 0)
		return r;
	if (!text->offsets.count)
		return -EPERM;
	if (!text->end)
		text->end = text->start + text->offsets.items[text->offsets.count - 1];
	text->names.capacity = text->names.size + 1;
	text->names.data = xrealloc(text->names.data, text->names.capacity, 1);
	r = jobs_new("dwell-kallsyms", 1, &kallsyms->jobs);
	if (r < 0)
		return r;
	*out = take_ptr(kallsyms);
	return 0;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	array_free(&kallsyms->wanted);
	jobs_free(kallsyms->jobs);
	array_free(&kallsyms->text.offsets);
	array_free(&kallsyms->text.name_offsets);
	buffer_clear(&kallsyms->text.names);
	loaded_clear(&kallsyms->loaded);
	free(kallsyms->proc_dir);
	free(kallsyms);
}

static bool is_in_text(const struct text *text, uint64_t address)
{
	return address >= text->start && address < text->end;
}

static bool has_region(const kernel_regions *regions, const struct kernel_region *region)
{
	const struct kernel_region *found = kernel_regions_find(regions, region->start);

	return found && found->start == region->start && found->tag == region->tag &&
	       strcmp(found->owner, region->owner) == 0;
}

/* Returns 1 if it has read the names, 0 if the table's are still good, or -errno. */
static int run_refresh(struct job *job)
{
	struct refresh *refresh = (struct refresh *)job;
	const struct kallsyms *kallsyms = refresh->kallsyms;

	kernel_regions_read(kallsyms->proc_dir, &refresh->fresh.regions);
	array_foreach(address, &refresh->addresses) {
		const struct kernel_region *now =
			kernel_regions_find(&refresh->fresh.regions, *address);

		if (now && !has_region(&kallsyms->loaded.regions, now))
			return read_symbols(kallsyms->proc_dir, NULL, &refresh->fresh) ?: 1;
	}
	return 0;
}

/* What has just been unloaded keeps its names for the samples taken before, but only until the
 * next refresh: other code may come and go in its place without ever being listed. */
static void forget_unloaded(struct loaded *loaded, const kernel_regions *listed)
{
	size_t kept = 0;

	array_foreach(region, &loaded->regions) {
		bool was_unloaded = region->is_unloaded;

		region->is_unloaded = !has_region(listed, region);
		if (!was_unloaded || !region->is_unloaded)
			loaded->regions.items[kept++] = *region;
	}
	loaded->regions.count = kept;
}

static void start_refresh(struct kallsyms *kallsyms);

static void finish_refresh(struct job *job, int result)
{
	auto_free struct refresh *refresh = (struct refresh *)job;
	struct kallsyms *kallsyms = refresh->kallsyms;

	if (result == 0)
		forget_unloaded(&kallsyms->loaded, &refresh->fresh.regions);
	else
		loaded_clear(&kallsyms->loaded);
	if (result > 0)
		kallsyms->loaded = refresh->fresh;
	else
		loaded_clear(&refresh->fresh);
	array_free(&refresh->addresses);
	kallsyms->is_refreshing = false;
	start_refresh(kallsyms);
}

static void start_refresh(struct kallsyms *kallsyms)
{
	if (kallsyms->is_refreshing || !kallsyms->wanted.count)
		return;

	struct refresh *refresh = xcalloc(1, sizeof(*refresh));

	*refresh = (struct refresh){ .job = { .run = run_refresh, .done = finish_refresh },
				     .kallsyms = kallsyms,
				     .addresses = kallsyms->wanted };
	kallsyms->wanted = (address_list){ 0 };
	kallsyms->is_refreshing = true;
	jobs_submit(kallsyms->jobs, &refresh->job);
}

void kallsyms_refresh(struct kallsyms *kallsyms, const uint64_t *addresses, size_t count)
{
	/* Those of an earlier batch that is still waiting will be looked up no more. */
	kallsyms->wanted.count = 0;
	for (size_t i = 0; i < count; i++)
		if (!is_in_text(&kallsyms->text, addresses[i]))
			array_push(&kallsyms->wanted, addresses[i]);
	start_refresh(kallsyms);
}

bool kallsyms_is_busy(const struct kallsyms *kallsyms)
{
	return kallsyms->is_refreshing;
}

int kallsyms_fd(const struct kallsyms *kallsyms)
{
	return jobs_fd(kallsyms->jobs);
}

void kallsyms_advance(struct kallsyms *kallsyms)
{
	jobs_finish(jobs_take(kallsyms->jobs));
}

static bool find_in_text(const struct text *text, uint64_t offset, struct kernel_symbol *symbol)
{
	size_t low = 0, high = text->offsets.count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		*(text->offsets.items[middle] <= offset ? &low : &high) = middle;
	}
	if (text->offsets.items[low] > offset)
		return false;

	const char *name = text->names.data + text->name_offsets.items[low / NAME_STRIDE];

	for (size_t i = 0; i < low % NAME_STRIDE; i++)
		name += strlen(name) + 1;
	*symbol = (struct kernel_symbol){ name, "", offset };
	return true;
}

static bool find_in_loaded(const struct loaded *loaded, uint64_t address,
			   struct kernel_symbol *symbol)
{
	const struct kernel_region *region = kernel_regions_find(&loaded->regions, address);
	size_t low = 0, high = loaded->symbols.count;

	if (!region || !high)
		return false;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		*(loaded->symbols.items[middle].address <= address ? &low : &high) = middle;
	}

	const struct loaded_symbol *found = &loaded->symbols.items[low];

	if (!found->is_function || found->address > address || found->address < region->start)
		return false;
	*symbol = (struct kernel_symbol){ loaded->names.data + found->name, region->owner,
					  address - region->start };
	return true;
}

bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *symbol)
{
	if (is_in_text(&kallsyms->text, address))
		return find_in_text(&kallsyms->text, address - kallsyms->text.start, symbol);
	return !kallsyms->is_refreshing && find_in_loaded(&kallsyms->loaded, address, symbol);
}

struct kernel_span kallsyms_find_span(const struct kallsyms *kallsyms, const char *name)
{
	const struct text *text = &kallsyms->text;
	const char *candidate = text->names.data;
	size_t length = strcspn(name, "*");
	struct kernel_span span = { 0 };

	for (size_t i = 0; i + 1 < text->offsets.count; i++, candidate += strlen(candidate) + 1) {
		if (strncmp(candidate, name, length + !name[length]) != 0)
			continue;
		span.start = span.start ?: text->start + text->offsets.items[i];
		span.end = text->start + text->offsets.items[i + 1];
	}
	return span;
}

struct kernel_span kallsyms_scheduler_span(const struct kallsyms *kallsyms)
{
	return kallsyms->text.scheduler;
}
