#include "worker/sites/function_sites.h"

#include <fnmatch.h>

#include "base/nearest.h"
#include "object/demangle.h"
#include "worker/sites/catalog.h"
#include "worker/sites/entries.h"
#include "worker/sites/hazards.h"
#include "worker/symbols/name_sources.h"

enum {
	/* More matches are only counted. */
	MAX_LISTED = 1024
};

/* The best kind that any function reaches is the one that counts: main.(*T).f and f(char*) are
 * names before they are globs. */
enum fit {
	FIT_NONE,
	FIT_GLOB,
	FIT_LITERAL,
};

struct match {
	uint64_t address;
	char *symbol; /* one of its names in the file; NULL past MAX_LISTED */
	enum site_fault fault;
};

struct search {
	const char *glob;
	struct catalog catalog;
	struct function_index index;
	struct hazards hazards;
	enum fit fit;
	struct map matches; /* by address */
	struct nearest nearest;
	struct object_sites *sites;
};

static void forget_matches(struct search *search)
{
	map_foreach(struct match, match, &search->matches)
		free(match->symbol);
	map_clear(&search->matches);
}

static enum fit fit_of(const char *glob, const char *symbol)
{
	auto_free char *whole = demangle(symbol);
	auto_free char *brief = strchr(whole, '(') ? demangle_briefly(symbol) : NULL;
	const char *names[] = { symbol, whole, brief };
	enum fit fit = FIT_NONE;

	for (size_t i = 0; i < COUNT_OF(names) && names[i]; i++) {
		if (strcmp(glob, names[i]) == 0)
			return FIT_LITERAL;
		if (!fit && fnmatch(glob, names[i], 0) == 0)
			fit = FIT_GLOB;
	}
	return fit;
}

static bool has_suffix(const char *symbol, const char *suffix)
{
	const char *found = strstr(symbol, suffix);

	return found && strchr(".", found[strlen(suffix)]);
}

static enum site_fault fault_of(const struct search *search, const struct catalog_entry *entry)
{
	const struct indexed_function *function =
		function_index_find(&search->index, entry->symbol->st_value);

	if (GELF_ST_TYPE(entry->symbol->st_info) == STT_GNU_IFUNC)
		return FAULT_RESOLVER;
	if (function && function->start != entry->symbol->st_value)
		return FAULT_NO_ENTRY;
	if (function && function->source == SOURCE_GO)
		return FAULT_NONE;
	if (has_suffix(entry->name, ".cold") || has_suffix(entry->name, ".__part"))
		return FAULT_NO_ENTRY;
	/* It is called, but by its function or by a caller that has inlined the start of that. */
	return has_suffix(entry->name, ".part") ? FAULT_PART : FAULT_NONE;
}

static bool is_in_code(const struct search *search, const struct catalog_entry *entry)
{
	return entry->is_function &&
	       image_offset(search->index.image, entry->symbol->st_value, PF_X);
}

static void collect(const struct catalog_entry *entry, void *context)
{
	struct search *search = context;
	enum fit fit = is_in_code(search, entry) ? fit_of(search->glob, entry->name) : FIT_NONE;
	bool is_new;

	hazards_note_symbol(&search->hazards, entry->symbol, entry->name, entry->is_dynamic);
	if (!fit || fit < search->fit)
		return;
	if (fit > search->fit)
		forget_matches(search);
	search->fit = fit;

	struct match *match = map_put(&search->matches, &entry->symbol->st_value, &is_new);
	enum site_fault fault = fault_of(search, entry);

	if (is_new && search->matches.count <= MAX_LISTED)
		match->symbol = xstrdup(entry->name);
	match->address = entry->symbol->st_value;
	match->fault = match->fault ?: fault;
}

static void offer(const struct catalog_entry *entry, void *context)
{
	struct search *search = context;

	if (!is_in_code(search, entry))
		return;

	auto_free char *name =
		strchr(search->glob, '(') ? demangle(entry->name) : demangle_briefly(entry->name);

	nearest_offer(&search->nearest, name);
}

static bool is_implementation(const char *name, const char *resolver)
{
	size_t length = strlen(resolver);

	name += strspn(name, "_");
	return strncmp(name, resolver, length) == 0 &&
	       (name[length] == '_' || name[length] == '.') && !strstr(name, "_chk") &&
	       !strstr(name, "_syscall") && !strstr(name, "ifunc") && !strstr(name, "resolver");
}

static void add_hint(struct object_sites *sites, const char *name)
{
	array_foreach(hint, &sites->hints)
		if (strcmp(*hint, name) == 0)
			return;
	if (sites->hints.count < SITES_MAX_HINTS)
		array_push(&sites->hints, xstrdup(name));
}

/* Looks at what the other symbols say about the matches. */
static void cross_check(const struct catalog_entry *entry, void *context)
{
	struct search *search = context;
	const GElf_Sym *symbol = entry->symbol;
	bool is_resolver = GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;

	if (!is_in_code(search, entry))
		return;
	map_foreach(struct match, match, &search->matches) {
		if (match->address == symbol->st_value && is_resolver)
			match->fault = FAULT_RESOLVER;
		if (match->address > symbol->st_value &&
		    match->address - symbol->st_value < symbol->st_size)
			match->fault = FAULT_NO_ENTRY;
		if (match->fault == FAULT_RESOLVER && !is_resolver &&
		    is_implementation(entry->name, match->symbol + strspn(match->symbol, "_")))
			add_hint(search->sites, entry->name);
	}
}

static char *name_as_in_profiles(const struct naming *naming, size_t index, const char *symbol)
{
	const struct naming_place *place = &naming->places.items[index];

	if (!place->line_count)
		return demangle(symbol);
	return xstrdup(naming->strings.data +
		       naming->lines.items[place->first_line + place->line_count - 1].name);
}

static struct site_facts examine(struct search *search, const struct match *match)
{
	struct image *image = search->index.image;
	uint64_t entry = entry_find(&search->index, match->address);
	struct site_facts facts = { .offset = entry ? image_offset(image, entry, PF_X) : 0,
				    .fault = match->fault };

	if (!facts.fault && !facts.offset)
		facts.fault = FAULT_INSTRUCTION;
	if (!facts.fault)
		facts.hazard = entry_is_target(&search->index, entry, entry, false)
				       ? HAZARD_LOOPS
				       : hazards_judge(&search->hazards, match->address);
	return facts;
}

/* A deleting destructor, a wrapper between Go's calling conventions and an old version of a symbol
 * each call a function of their own name, which counts that call. A compiler's copy of a function
 * can do so too, but by recursion. */
static bool forwards(const struct search *search, const struct match *from, const struct match *to)
{
	bool is_go = search->hazards.of_file == HAZARD_GO;

	return from != to && !from->fault && !to->fault &&
	       (is_go || !(strchr(from->symbol, '.') || strchr(to->symbol, '.'))) &&
	       entry_is_target(&search->index, from->address, to->address, true) &&
	       !entry_is_target(&search->index, to->address, from->address, true);
}

static void list_matches(struct search *search)
{
	size_t count = 0;
	const struct match *matches[MAX_LISTED];
	uint64_t offsets[MAX_LISTED];
	char *names[MAX_LISTED];
	bool is_forwarder[MAX_LISTED] = { 0 };
	auto_naming naming = { 0 };

	map_foreach(struct match, match, &search->matches) {
		matches[count] = match;
		offsets[count++] = image_offset(search->index.image, match->address, PF_X);
	}
	name_sources_ask(search->catalog.file, search->catalog.debug, offsets, count, &naming);
	for (size_t i = 0; i < count; i++)
		names[i] = matches[i]->fault ? demangle(matches[i]->symbol)
					     : name_as_in_profiles(&naming, i, matches[i]->symbol);
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < count && !is_forwarder[i]; j++)
			is_forwarder[i] = strcmp(names[i], names[j]) == 0 &&
					  forwards(search, matches[i], matches[j]);
	for (size_t i = 0; i < count; i++)
		if (is_forwarder[i])
			free(names[i]);
		else
			array_push(&search->sites->list,
				   (struct object_site){ names[i], examine(search, matches[i]) });
}

/* A count must not lack some of a function's calls, as that of the old memcpy() beside the IFUNC
 * would. */
static void spread_faults(struct object_sites *sites)
{
	array_foreach(site, &sites->list) {
		if (site->facts.fault != FAULT_RESOLVER && site->facts.fault != FAULT_INSTRUCTION)
			continue;
		array_foreach(other, &sites->list)
			if (strcmp(other->name, site->name) == 0)
				other->facts.fault = site->facts.fault;
	}
}

void function_sites_find(struct linkage *linkage, const struct elf_file *debug, const char *glob,
			 struct object_sites *sites)
{
	struct search search = { .glob = glob,
				 .catalog = { linkage->file, debug, &search.index.go },
				 .matches = MAP_OF(uint64_t, struct match),
				 .nearest = { .wanted = glob },
				 .sites = sites };

	function_index_init(&search.index, linkage->image, debug ? debug->elf : NULL);
	hazards_init(&search.hazards, &search.index, linkage);
	sites->summary.is_stripped = catalog_is_stripped(&search.catalog);
	catalog_visit(&search.catalog, collect, &search);
	if (search.matches.count > MAX_LISTED) {
		map_foreach(struct match, match, &search.matches)
			sites->summary.unlisted_count += !match->fault;
	} else if (search.matches.count) {
		catalog_visit(&search.catalog, cross_check, &search);
		list_matches(&search);
		spread_faults(sites);
	} else {
		catalog_visit(&search.catalog, offer, &search);
		array_foreach(near, &search.nearest.best)
			array_push(&sites->hints, take_ptr(near->name));
	}
	forget_matches(&search);
	nearest_clear(&search.nearest);
	hazards_clear(&search.hazards);
	function_index_clear(&search.index);
}
