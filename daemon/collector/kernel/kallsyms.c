#include "collector/kernel/kallsyms.h"

#include <errno.h>
#include <stdio.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/jobs.h"
#include "collector/kernel/kernel_regions.h"
#include "collector/kernel/kernel_text.h"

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
	bool are_hidden;
	struct kernel_text text;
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
static int read_symbols(const char *proc_dir, struct kernel_text *text, struct loaded *loaded)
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
		else if (text && is_function(&entry))
			kernel_text_add(text, entry.address, entry.name, entry.type != 't');
		else if (text)
			kernel_text_mark(text, entry.address, entry.name);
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

	kallsyms->proc_dir = xstrdup(proc_dir);
	kernel_regions_read(proc_dir, &kallsyms->loaded.regions);

	int r = read_symbols(proc_dir, &kallsyms->text, &kallsyms->loaded);

	if (r < 0 && r != -ENOENT && r != -EACCES && r != -EPERM)
		return r;
	kallsyms->are_hidden = !kernel_text_finish(&kallsyms->text);
	r = jobs_new("dwell-kallsyms", 1, &kallsyms->jobs);
	if (r < 0)
		return r;
	*out = take_ptr(kallsyms);
	return 0;
}

bool kallsyms_are_hidden(const struct kallsyms *kallsyms)
{
	return kallsyms->are_hidden;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	array_free(&kallsyms->wanted);
	jobs_free(kallsyms->jobs);
	kernel_text_clear(&kallsyms->text);
	loaded_clear(&kallsyms->loaded);
	free(kallsyms->proc_dir);
	free(kallsyms);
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
	if (kallsyms->are_hidden)
		return;
	/* Those of an earlier batch that is still waiting will be looked up no more. */
	kallsyms->wanted.count = 0;
	for (size_t i = 0; i < count; i++)
		if (!kernel_text_holds(&kallsyms->text, addresses[i]))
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
	if (kernel_text_holds(&kallsyms->text, address))
		return kernel_text_find(&kallsyms->text, address - kallsyms->text.start, symbol);
	return !kallsyms->is_refreshing && find_in_loaded(&kallsyms->loaded, address, symbol);
}

struct kernel_span kallsyms_find_span(const struct kallsyms *kallsyms, const char *name)
{
	return kernel_text_find_span(&kallsyms->text, name);
}

struct kernel_span kallsyms_scheduler_span(const struct kallsyms *kallsyms)
{
	return kallsyms->text.scheduler;
}
