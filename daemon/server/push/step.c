#include "server/push/step.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "base/file.h"

/* The file is one GVariant: a heading, and the steps. A step is its span in Unix time, its
 * duration, whether it has a loss, and its requests. A request is its size without compression,
 * the hash of its series, and its body. */
#define HEADING "dwell unsent requests 1"
#define REQUESTS_TYPE "a(ttay)"
#define STEPS_TYPE "a(tttb" REQUESTS_TYPE ")"
#define FILE_TYPE "(s" STEPS_TYPE ")"

enum {
	MAX_FILE_BYTES = 64 << 20
};

void step_clear(struct step *step)
{
	batch_clear(&step->requests);
	*step = (struct step){ 0 };
}

size_t steps_size_bytes(const step_list *steps)
{
	size_t size_bytes = 0;

	array_foreach(step, steps)
		size_bytes += sizeof(*step) + batch_size_bytes(&step->requests);
	return size_bytes;
}

void steps_clear(step_list *steps)
{
	array_foreach(step, steps)
		step_clear(step);
	array_free(steps);
}

static GVariant *pack_step(const struct step *step, uint64_t ahead_ns)
{
	GVariantBuilder requests;

	g_variant_builder_init(&requests, G_VARIANT_TYPE(REQUESTS_TYPE));
	array_foreach(request, &step->requests)
		g_variant_builder_add(
			&requests, "(tt@ay)", request->plain_bytes, request->series_hash,
			g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, request->body.data,
						  request->body.size, 1));
	return g_variant_new("(tttb" REQUESTS_TYPE ")", step->span.from_ns - ahead_ns,
			     step->span.to_ns - ahead_ns, step->duration_ns, step->has_loss,
			     &requests);
}

int steps_save(const step_list *steps, const char *path, uint64_t ahead_ns)
{
	GVariantBuilder list;

	g_variant_builder_init(&list, G_VARIANT_TYPE(STEPS_TYPE));
	array_foreach(step, steps)
		g_variant_builder_add_value(&list, pack_step(step, ahead_ns));

	g_autoptr(GVariant) file = g_variant_ref_sink(g_variant_new(FILE_TYPE, HEADING, &list));

	return file_replace(path, g_variant_get_data(file), g_variant_get_size(file));
}

static void unpack_request(GVariant *packed, struct push_request *request)
{
	g_autoptr(GVariant) body = NULL;

	g_variant_get(packed, "(tt@ay)", &request->plain_bytes, &request->series_hash, &body);
	buffer_append(&request->body, g_variant_get_data(body) ?: "", g_variant_get_size(body));
}

static void unpack_step(GVariant *packed, uint64_t ahead_ns, struct step *step)
{
	g_autoptr(GVariant) requests = NULL;
	gboolean has_loss;

	g_variant_get(packed, "(tttb@" REQUESTS_TYPE ")", &step->span.from_ns, &step->span.to_ns,
		      &step->duration_ns, &has_loss, &requests);
	step->span.from_ns += ahead_ns;
	step->span.to_ns += ahead_ns;
	step->has_loss = has_loss;
	step->first_count = g_variant_n_children(requests);
	for (size_t i = 0; i < step->first_count; i++) {
		g_autoptr(GVariant) request = g_variant_get_child_value(requests, i);

		unpack_request(request, array_extend(&step->requests, 1));
	}
}

int steps_take(step_list *steps, const char *path, uint64_t ahead_ns)
{
	auto_buffer bytes = { 0 };
	int r = file_read(&bytes, path, MAX_FILE_BYTES);

	if (r < 0)
		return r;
	if (file_unlink(path) < 0)
		return -errno;

	g_autoptr(GVariant) file = g_variant_ref_sink(g_variant_new_from_data(
		G_VARIANT_TYPE(FILE_TYPE), bytes.data, bytes.size, false, NULL, NULL));
	g_autoptr(GVariant) list = NULL;
	const char *heading;

	if (!g_variant_is_normal_form(file))
		return -EBADMSG;
	g_variant_get(file, "(&s@" STEPS_TYPE ")", &heading, &list);
	if (strcmp(heading, HEADING) != 0)
		return -EBADMSG;
	for (size_t i = 0; i < g_variant_n_children(list); i++) {
		g_autoptr(GVariant) step = g_variant_get_child_value(list, i);

		unpack_step(step, ahead_ns, array_extend(steps, 1));
	}
	return 0;
}
