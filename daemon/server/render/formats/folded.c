/* "comm;root;…;leaf WEIGHT", and for a difference "comm;root;…;leaf BASE WEIGHT". */
#include "server/analysis/paths.h"
#include "server/render/format.h"

/* The line is measured first, so that the buffer grows once for it. */
static void print_names(const struct frames *frames, const size_t *lengths,
			struct frames_cursor root, struct buffer *out)
{
	struct frames_cursor cursor = root;
	size_t size = 0;

	for (uint32_t frame; (frame = frames_next(&cursor));)
		size += lengths[frame] + 1;

	char *end = buffer_extend(out, size);

	for (uint32_t frame; (frame = frames_next(&root));) {
		end = mempcpy(end, frames_get(frames, frame)->name, lengths[frame]);
		*end++ = ';';
	}
	end[-1] = ' ';
}

int render_folded(const struct rendering *rendering, struct buffer *out)
{
	/* The format has no escape for its separator. */
	struct frames_options options = { .base = rendering->base,
					  .starts_with_process = true,
					  .drops_semicolons = true };
	scoped(frames) *frames = frames_new(rendering->profile, &options);
	auto_free size_t *lengths = xcalloc(frames_count(frames) + 1, sizeof(*lengths));
	size_t count;
	auto_free struct path *paths = paths_list(frames, &count);

	for (uint32_t frame = 1; frame <= frames_count(frames); frame++)
		lengths[frame] = strlen(frames_get(frames, frame)->name);
	for (size_t i = 0; i < count && !rendering_overflows(rendering, out); i++) {
		print_names(frames, lengths, paths[i].root, out);
		if (rendering->base)
			buffer_printf(out, "%" PRId64 " ", paths[i].weight.base);
		buffer_printf(out, "%" PRId64 "\n", paths[i].weight.value);
	}
	return 0;
}
