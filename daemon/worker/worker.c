#include "worker/worker.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sys/param.h>

#include "base/path.h"
#include "helper/message.h"
#include "helper/sandbox.h"
#include "worker/elf/dwarf_sections.h"
#include "worker/elf/pager.h"
#include "worker/identity.h"
#include "worker/runtimes/recognize.h"
#include "worker/sites/function_sites.h"
#include "worker/sites/markers.h"
#include "worker/symbols/dwarf_lines.h"
#include "worker/symbols/name_sources.h"
#include "worker/unwind/table_builder.h"

/* What the process has loaded. It all goes with the process. */
struct worker_state {
	int fd;
	size_t memory_bytes;
	struct debug_search search;
	struct elf_file *file, *debug, *supplement;
	struct dwarf_lines *lines;
};

/* One request and its reply. */
struct assignment {
	const struct worker_request *request;
	const void *input;
	size_t input_size;
	struct buffer output;
	struct worker_report report;
};

static int identify(struct worker_state *state, struct assignment *assignment)
{
	struct object_info *info = buffer_extend(&assignment->output, sizeof(*info));

	identity_read(state->file, info);
	recognize_runtime(state->file, &info->runtime);
	return 0;
}

static int build_table(struct worker_state *state, struct assignment *assignment)
{
	const struct worker_request *request = assignment->request;
	struct table_choice choice = { request->parts_limit_bytes, assignment->input,
				       assignment->input_size / sizeof(*choice.wanted) };

	/* Some parts are better than none. While they grow they can take twice their size. */
	if (request->is_last_try)
		choice.limit_bytes = MIN(choice.limit_bytes, request->memory_bytes / 5);

	struct unwind_table table = { 0 };
	int r = table_build(state->file->elf, state->debug ? state->debug->elf : NULL, &choice,
			    &table);
	size_t size = table.word_count * sizeof(*table.words);

	if (r == 0)
		assignment->output = (struct buffer){ (char *)table.words, size, size };
	return r;
}

static struct elf_file *file_with_dwarf(const struct worker_state *state)
{
	return state->debug && !dwarf_sections_size(state->file) ? state->debug : state->file;
}

static void unpack_debug_file(struct worker_state *state, const struct assignment *assignment)
{
	if (!state->debug && assignment->request->wants_debug_files)
		state->debug = debug_file_unpack_embedded(state->file);
}

static int name_symbols(struct worker_state *state, struct assignment *assignment)
{
	auto_naming naming = { 0 };

	unpack_debug_file(state, assignment);
	name_sources_ask(state->file, state->debug, assignment->input, assignment->request->count,
			 &naming);
	naming_encode(&naming, &assignment->output);
	assignment->report.dwarf_bytes = dwarf_sections_size(file_with_dwarf(state));
	debug_file_read_supplement_link(file_with_dwarf(state), &assignment->report.supplement);
	return 0;
}

static int name_lines(struct worker_state *state, struct assignment *assignment)
{
	const struct supplement_link *link = &assignment->request->supplement;
	auto_naming naming = { 0 };
	int r = naming_decode(&naming, assignment->input, assignment->input_size,
			      assignment->request->count);

	if (r == 0 && !state->lines) {
		state->supplement = debug_search_pick_supplement(&state->search, link);
		r = dwarf_lines_new(file_with_dwarf(state), state->supplement, state->memory_bytes,
				    &state->lines);
	}
	if (r < 0)
		return r;
	dwarf_lines_name(state->lines, &naming);
	naming_encode(&naming, &assignment->output);
	assignment->report.lacks_supplement = link->build_id[0] && !state->supplement;
	return 0;
}

static int find_sites(struct worker_state *state, struct assignment *assignment)
{
	auto_sites sites = { 0 };
	struct linkage linkage;
	auto_image image;

	if (image_init(&image, state->file->elf) == 0) {
		unpack_debug_file(state, assignment);
		linkage_init(&linkage, state->file, &image);
		sites.summary.machine = state->file->header.e_machine;
		sites.summary.is_program = linkage.is_program;
		if (assignment->request->task == WORKER_MARKERS)
			markers_find(&image, state->file, state->debug, &sites);
		else
			function_sites_find(&linkage, state->debug, assignment->input, &sites);
		linkage_clear(&linkage);
	}
	object_sites_encode(&sites, &assignment->output);
	return 0;
}

static int perform(struct worker_state *state, struct assignment *assignment)
{
	static int (*const tasks[])(struct worker_state *, struct assignment *) = {
		[WORKER_IDENTIFY] = identify,    [WORKER_TABLE] = build_table,
		[WORKER_SYMBOLS] = name_symbols, [WORKER_LINES] = name_lines,
		[WORKER_MARKERS] = find_sites,   [WORKER_FUNCTIONS] = find_sites,
	};

	errno = 0;

	int r = tasks[assignment->request->task](state, assignment);

	/* To libelf's callers, a section that does not fit looks like one that is not there. */
	return errno == ENOMEM ? -ENOMEM : r;
}

static bool holds_files(const struct worker_state *state)
{
	return state->lines && dwarf_lines_are_paged(state->lines);
}

/* Paged DWARF is read long after its files were opened. */
static int unless_changed(const struct worker_state *state, int result)
{
	bool has_changed = holds_files(state) && (elf_file_has_changed(state->file) ||
						  elf_file_has_changed(state->debug) ||
						  elf_file_has_changed(state->supplement));

	return has_changed ? -ESTALE : result;
}

static int open_and_perform(struct worker_state *state, struct assignment *assignment, int socket,
			    struct message *message)
{
	const struct worker_request *request = assignment->request;
	bool is_known = request->task != WORKER_IDENTIFY;
	struct debug_places places = { message->fd_count > 1 ? message->fds[1] : -1, request->path,
				       request->cache_dir };

	state->fd = message->fd_count ? path_reopen(message->fds[0]) : -EMFILE;
	if (state->fd < 0)
		return state->fd == -ENOEXEC && is_known ? -ESTALE : state->fd;
	if (request->wants_debug_files)
		debug_search_open(&state->search, &places, &request->info, &request->supplement);
	while (message->fd_count)
		fd_close(&message->fds[--message->fd_count]);
	state->memory_bytes = request->memory_bytes;
	/* If that fails, sections that are small enough can still be read. */
	pager_start(request->memory_bytes / 4);

	int r = sandbox_enter(socket, request->memory_bytes);

	if (r < 0)
		return r;
	state->file = elf_file_open(state->fd);
	if (is_known && !(state->file && identity_matches(state->file, &request->info)))
		return -ESTALE;
	state->debug = debug_search_pick(&state->search, &request->info);
	if (request->task != WORKER_LINES) {
		dwarf_sections_page_cfi(state->file, pager_cache_bytes());
		dwarf_sections_page_cfi(state->debug, pager_cache_bytes());
	}
	r = state->file ? perform(state, assignment) : -ENOEXEC;
	return elf_file_has_changed(state->file) ? -ESTALE : r;
}

static int answer(struct worker_state *state, int socket)
{
	auto_message message = { 0 };
	int r = message_receive(socket, &message, SIZE_MAX, state->lines ? 0 : 2, NULL);

	if (r < 0)
		return r;

	const struct worker_request *request = (const void *)message.body.data;
	struct assignment assignment = { .request = request,
					 .input = request + 1,
					 .input_size = message.body.size - sizeof(*request) };

	r = state->lines ? perform(state, &assignment)
			 : open_and_perform(state, &assignment, socket, &message);
	assignment.report.result = unless_changed(state, r);
	assignment.report.holds_files = holds_files(state);
	if (!holds_files(state)) {
		fd_close(&state->fd);
		debug_search_close(&state->search);
	}
	buffer_append(&assignment.output, &assignment.report, sizeof(assignment.report));
	r = message_send(socket, assignment.output.data, assignment.output.size, NULL, 0, NULL);
	buffer_clear(&assignment.output);
	return r;
}

int worker_main(int socket)
{
	struct worker_state state = { .fd = -1 };
	struct pollfd watched = { socket, POLLIN, 0 };

	while (answer(&state, socket) == 0 && state.lines) {
		malloc_trim(0);
		if (ppoll(&watched, 1, &(struct timespec){ .tv_sec = WORKER_IDLE_S }, NULL) <= 0)
			break;
	}
	return EXIT_SUCCESS;
}
