/* What workers say to the daemon, since a file may have taken one over. An input is a byte that
 * chooses a call, and then the replies to it. No process is started. */
#include <errno.h>

#include "collector/runtimes/python/python_layout.h"
#include "generated_code.h"
#include "objects.h"
#include "worker/unwind/rule.h"
#include "worker/unwind/table_writer.h"
#include "worker/worker.h"

enum {
	PLACES = 2,
	CODE_REPORT_BYTES = 40,
};

static struct cursor replies;
static const struct object_source source = { -1, -1, "/file" };
static const struct object_info known;

int __wrap_helper_new(struct spawner *spawner, const char *name, helper_main_fn *run,
		      struct helper **out)
{
	(void)spawner, (void)name, (void)run;
	*out = NULL;
	return 0;
}

uint64_t __wrap_helper_memory_bytes(const struct helper *helper)
{
	(void)helper;
	return 1 << 20;
}

/* A reply is two parts with as many zeroes between them as the next two bytes say, since a report
 * is mostly an empty path. */
int __wrap_helper_call(struct helper *helper, const void *request, size_t size, const int *fds,
		       size_t fd_count, const struct helper_limits *limits, struct message *reply)
{
	(void)helper, (void)request, (void)size, (void)fds, (void)fd_count;
	if (!replies.left)
		return -EPIPE;

	struct cursor head = fuzz_take_part(&replies), tail = fuzz_take_part(&replies);

	buffer_append(&reply->body, head.at, head.left);
	buffer_extend(&reply->body, cursor_unsigned(&tail, 2));
	buffer_append(&reply->body, tail.at, tail.left);
	return reply->body.size > limits->reply_bytes ? -EMSGSIZE : 0;
}

static void identify(struct objects *objects)
{
	struct object_info info;
	struct python_layout layout;

	if (objects_identify(objects, &source, &info) != 0)
		return;
	require(strnlen(info.build_id, sizeof(info.build_id)) < sizeof(info.build_id));
	require(strnlen(info.debug_link, sizeof(info.debug_link)) < sizeof(info.debug_link));
	require(!strpbrk(info.build_id, "/.") && !strchr(info.debug_link, '/'));
	python_layout_for((const void *)info.runtime.words, &layout);
}

static void read_table(struct objects *objects)
{
	struct unwind_table table;

	if (objects_read_table(objects, &source, &known,
			       &(struct table_choice){ .limit_bytes = 1024 }, &table) != 0)
		return;
	require(unwinder_read_directory(&table).part_count <= table.word_count);
	for (uint64_t offset = 0; offset < 3 << UNWIND_PAGE_SHIFT; offset += 1000) {
		struct unwind_rule rule = unwinder_find_rule(&table, offset);

		check_step(&rule);
	}
	free(table.words);
}

static void name_places(struct objects *objects)
{
	scoped(object_names) *names = NULL;

	if (objects_name(objects, &source, &known, (uint64_t[PLACES]){ 0 }, PLACES, &names) != 0)
		return;
	objects_add_lines(objects, &source, &names);
	check_names(names, PLACES);
}

static void find_sites(struct objects *objects)
{
	auto_sites sites = { 0 };

	if (objects_find_sites(objects, &source, &known, "*", &sites) == 0)
		check_sites(&sites);
}

static void scan_code(struct objects *objects)
{
	struct code_scan scan = { 0 };

	(void)objects;
	if (code_worker_scan(NULL, 0, UINT64_MAX, &scan) == 0)
		check_code_index(scan.entries.items, scan.entries.count);
	array_free(&scan.entries);
}

static void name_code(struct objects *objects)
{
	scoped(object_names) *names = NULL;

	(void)objects;
	if (code_worker_name(NULL, (struct code_query[PLACES]){ 0 }, PLACES, &names) == 0)
		check_names(names, PLACES);
}

static void (*const calls[])(struct objects *objects) = { identify,  read_table, name_places,
							  scan_code, name_code,  find_sites };

/* Seeds @call with two replies, each of which is @output and a report of success. */
static void add_call(void (*call)(struct objects *), const void *output, size_t size)
{
	bool is_of_code = call == scan_code || call == name_code;
	const uint64_t report[] = { 0, 1 }; /* of a worker that has found DWARF */
	uint16_t zeroes =
		(is_of_code ? CODE_REPORT_BYTES : sizeof(struct worker_report)) - sizeof(report);
	auto_buffer seed = { 0 };
	uint8_t index = 0;

	while (calls[index] != call)
		index++;
	buffer_append(&seed, &index, 1);
	for (int i = 0; i < 2; i++) {
		buffer_append(&seed, output, size);
		fuzz_put_part(&seed, report, sizeof(report));
		fuzz_put_part(&seed, &zeroes, sizeof(zeroes));
	}
	fuzz_add_seed(&seed);
}

void fuzz_seed(void)
{
	const struct object_info info = { .build_id = "0f",
					  .debug_link = "a",
					  .runtime = { RUNTIME_python, { 0x30d } } };
	const struct code_entry entries[] = { { 16, 0, 32, 1 }, { 40, 16, 32, 0 } };
	const struct unwind_rule rule = rule_at_depth(false, 16);
	struct table_writer writer;
	auto_naming naming = { 0 };
	auto_buffer names = { 0 };
	auto_buffer places = { 0 };
	auto_sites sites = { 0 };

	table_writer_init(&writer, NULL);
	table_writer_add(&writer, 500, 5000, &rule);

	struct unwind_table table = table_writer_finish(&writer);

	for (uint64_t i = 0; i < PLACES; i++)
		array_push(&naming.places, (struct naming_place){ i, i, .is_loaded = true });
	naming_select(&naming, NAMING_WITHOUT_NAME);
	naming_set(&naming, 0, &(struct object_line){ NULL, "_Z1fv", "größe.c", 3, 1 }, 1);
	naming_encode(&naming, &names);
	array_push(&sites.list, (struct object_site){ xstrdup("f"), .facts.offset = 16 });
	array_push(&sites.hints, xstrdup("g"));
	object_sites_encode(&sites, &places);
	add_call(find_sites, places.data, places.size);
	add_call(identify, &info, sizeof(info));
	add_call(read_table, table.words, table.word_count * sizeof(*table.words));
	add_call(name_places, names.data, names.size);
	add_call(scan_code, entries, sizeof(entries));
	add_call(name_code, names.data, names.size);
	free(table.words);
}

void fuzz_run(struct cursor input)
{
	scoped(objects) *objects = NULL;
	size_t call = cursor_unsigned(&input, 1) % COUNT_OF(calls);

	require(objects_new(&(struct objects_options){ .worker_memory_bytes = 1 << 30 },
			    &objects) == 0);
	replies = input;
	calls[call](objects);
}
