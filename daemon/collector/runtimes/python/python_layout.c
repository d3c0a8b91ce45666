#include "collector/runtimes/python/python_layout.h"

#include <string.h>
#include <sys/param.h>

enum {
	DEBUG_FREE_THREADED_WORD = 2
};

static const struct python_release *find_release(const struct python_build *build)
{
	for (const struct python_release *release = python_releases; release->minor_version;
	     release++)
		if (build->version == (3 << 8 | release->minor_version) &&
		    build->debug_words[DEBUG_FREE_THREADED_WORD] == release->is_free_threaded)
			return release;
	return NULL;
}

/* Sets how much of a struct holds the words of the fields from @first to @last. */
static bool measure(struct python_layout *layout, enum python_field size, enum python_field first,
		    enum python_field last)
{
	unsigned bytes = 0;

	for (enum python_field field = first; field <= last; field++)
		if (layout->at[field] != PYTHON_ABSENT)
			bytes = MAX(bytes, layout->at[field] / 8 * 8 + 8U);
	layout->at[size] = bytes;
	return bytes <= PYTHON_OBJECT_BYTES;
}

bool python_layout_for(const struct python_build *build, struct python_layout *layout)
{
	const struct python_release *release = find_release(build);

	if (!release)
		return false;
	memset(layout, 0xff, sizeof(*layout));
	/* The first field has the number 0, as have the rows that are not used. */
	for (const struct python_offset *offset = release->offsets;
	     offset == release->offsets || offset->field; offset++) {
		layout->at[offset->field] =
			offset->debug_at ? build->debug_words[offset->debug_at / 8] : offset->value;
		if (layout->at[offset->field] == PYTHON_ABSENT)
			return false;
	}
	layout->at[PYTHON_MINOR_VERSION] = release->minor_version;
	return layout->at[PYTHON_RUNTIME_INTERPRETERS] &&
	       measure(layout, PYTHON_THREAD_BYTES, PYTHON_THREAD_NEXT, PYTHON_THREAD_FRAME) &&
	       measure(layout, PYTHON_FRAME_BYTES, PYTHON_FRAME_PREVIOUS, PYTHON_FRAME_COPY) &&
	       measure(layout, PYTHON_CODE_BYTES, PYTHON_CODE_NAME, PYTHON_CODE_COPIES);
}
