/* Pyroscope's push API: a pprof file with labels. The server makes series labels of the
 * samples' labels, but takes the service's name only from the series. */
#include <endian.h>

#include "base/clock.h"
#include "profile/fixed_labels.h"
#include "pyroscope.pb-c.h"
#include "server/push/protocol.h"
#include "server/render/format.h"

enum {
	OWN_LABELS = 4
};

struct labels {
	Pyroscope__Label items[OWN_LABELS + FIXED_LABELS_MAX];
	Pyroscope__Label *pointers[OWN_LABELS + FIXED_LABELS_MAX];
	size_t count;
};

static void add_label(struct labels *labels, const char *name, const char *value)
{
	Pyroscope__Label *label = &labels->items[labels->count];

	pyroscope__label__init(label);
	label->name = (char *)name;
	label->value = (char *)value;
	labels->pointers[labels->count++] = label;
}

static void pack_request(const struct push_series *series, const struct buffer *pprof,
			 struct buffer *body)
{
	Pyroscope__Payload payload = PYROSCOPE__PAYLOAD__INIT, *payloads = &payload;
	Pyroscope__Series entry = PYROSCOPE__SERIES__INIT, *entries = &entry;
	Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
	struct labels labels = { 0 };

	add_label(&labels, "__name__", series->type->pyroscope_name);
	add_label(&labels, "__delta__", LABEL_FALSE);
	add_label(&labels, label_table[LABEL_SERVICE_NAME].name, series->service);
	if (!fixed_labels_find("host"))
		add_label(&labels, "host", series->host);
	for (const struct fixed_label *label = fixed_labels_get(); label->name; label++)
		add_label(&labels, label->name, label->value);

	payload.pprof = (ProtobufCBinaryData){ pprof->size, (uint8_t *)pprof->data };
	entry.labels = labels.pointers;
	entry.n_labels = labels.count;
	entry.payloads = &payloads;
	entry.n_payloads = 1;
	request.series = &entries;
	request.n_series = 1;
	pyroscope__request__pack(
		&request, buffer_extend(body, pyroscope__request__get_packed_size(&request)));
}

/* A gzip file ends with it. */
static size_t uncompressed_size(const struct buffer *gzip)
{
	uint32_t size;

	memcpy(&size, gzip->data + gzip->size - sizeof(size), sizeof(size));
	return le32toh(size);
}

static ssize_t encode(const struct push_series *series, struct buffer *body)
{
	struct rendering rendering = { series->profile, series->type, .omits_fixed_labels = true };
	auto_buffer pprof = { 0 };
	int r = render_pprof(&rendering, &pprof);

	if (r < 0)
		return r;
	pack_request(series, &pprof, body);
	return (ssize_t)uncompressed_size(&pprof);
}

static bool is_retried(long status)
{
	return status == 408 || status == 429 || status >= 500;
}

const struct protocol protocol_pyroscope = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers = { "Content-Type: application/proto" },
	.first_delay_ns = 500 * NS_PER_MS,
	.longest_delay_ns = 300 * NS_PER_S,
	.max_samples = 10000, /* the server takes 16,000 */
	.is_retried = is_retried,
	.encode = encode,
};
