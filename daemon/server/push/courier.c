#include "server/push/courier.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/libcurl.h"
#include "base/log.h"
#include "base/version.h"
#include "server/push/credentials.h"

enum {
	CONNECT_TIMEOUT_S = 10,
	MAX_REPLY_BYTES = 64 << 10,
	MAX_CA_BYTES = 16 << 20,
	MAX_RETRY_AFTER_S = 3600,
	POLL_MS = 1000,
};

struct courier {
	const struct protocol *protocol;
	struct push_address address;
	uint64_t timeout_ns;
	struct libcurl curl;
	CURLM *multi; /* keeps the connections */
	struct credentials credentials;
	_Atomic uint64_t deadline_ns; /* or 0 */
};

/* A request that is under way. */
struct transfer {
	CURL *easy;
	CURLcode code;
	struct buffer reply;
	char error[CURL_ERROR_SIZE];
};

static GUri *parse_url(const char *url)
{
	g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);

	if (!uri || !*(g_uri_get_host(uri) ?: "") || g_uri_get_query(uri) ||
	    g_uri_get_fragment(uri) || g_uri_get_userinfo(uri))
		return NULL;
	return g_regex_match_simple("^https?$", g_uri_get_scheme(uri), 0, 0) ? take_ptr(uri) : NULL;
}

bool courier_is_url(const char *url)
{
	g_autoptr(GUri) uri = parse_url(url);

	return uri;
}

/* The status is what counts, so a reply that goes on and on is cut off. */
static size_t receive(const char *data, size_t size, size_t count, void *context)
{
	struct buffer *reply = context;

	buffer_append(reply, data, size * count);
	return reply->size < MAX_REPLY_BYTES ? size * count : 0;
}

/* People also paste the whole address. */
static char *make_url(const struct courier *courier)
{
	auto_free char *base = xstrdup(courier->address.url);
	const char *path = courier->protocol->path;

	for (char *end = strchr(base, '\0'); end[-1] == '/';)
		*--end = '\0';
	return xasprintf("%s%s", base, g_str_has_suffix(base, path) ? "" : path);
}

/* libcurl could not open the file, and would find a bad one only as it connects. */
static int read_ca_file(const char *path, struct buffer *pem, struct buffer *problem)
{
	static const char mark[] = "CERTIFICATE-----";
	int r = file_read(pem, path, MAX_CA_BYTES);

	if (r < 0) {
		buffer_printf(problem, "cannot read the certificates in %s: %s", path,
			      strerror(-r));
		return r;
	}
	if (pem->size && memmem(pem->data, pem->size, mark, strlen(mark)))
		return 0;
	buffer_printf(problem, "%s holds no certificate in PEM form", path);
	return -EINVAL;
}

int courier_check_files(const struct push_address *address, struct buffer *problem)
{
	struct credentials credentials = { 0 };
	auto_buffer pem = { 0 };
	int r = credentials_read(&credentials, address->auth_file, address->tenant_file, problem);

	credentials_clear(&credentials);
	return r == 0 && address->ca_file ? read_ca_file(address->ca_file, &pem, problem) : r;
}

int courier_new(const struct protocol *protocol, const struct push_address *address,
		uint64_t timeout_ns, struct courier **out)
{
	scoped(courier) *courier = xcalloc(1, sizeof(*courier));
	int r = libcurl_load(&courier->curl);

	if (r < 0)
		return r;
	courier->multi = courier->curl.multi_init();
	if (!courier->multi)
		return log_error(-EIO, "cannot set up libcurl");
	courier->protocol = protocol;
	courier->address = *address;
	courier->timeout_ns = timeout_ns;
	*out = take_ptr(courier);
	return 0;
}

void courier_free(struct courier *courier)
{
	if (!courier)
		return;
	if (courier->multi)
		courier->curl.multi_cleanup(courier->multi);
	credentials_clear(&courier->credentials);
	free(courier);
}

static struct curl_slist *list_headers(const struct courier *courier)
{
	/* Asking for leave to send the body would cost a round trip. */
	struct curl_slist *list = courier->curl.slist_append(NULL, "Expect:");

	for (const char *const *header = courier->protocol->headers; *header; header++)
		list = courier->curl.slist_append(list, *header);
	for (char **header = courier->credentials.headers; header && *header; header++)
		list = courier->curl.slist_append(list, *header);
	return list;
}

static void start_transfer(struct courier *courier, struct transfer *transfer,
			   const struct buffer *body, struct curl_slist *headers,
			   const struct buffer *ca_pem)
{
	const struct libcurl *curl = &courier->curl;
	g_autoptr(GUri) uri = parse_url(courier->address.url);
	auto_free char *url = make_url(courier);
	CURL *easy = curl->easy_init();

	transfer->easy = easy;
	transfer->code = easy ? CURLE_ABORTED_BY_CALLBACK : CURLE_FAILED_INIT;
	if (!easy)
		return;

	/* libcurl follows no redirect unless it is told to, so credentials reach only this URL. */
	curl->easy_setopt(easy, CURLOPT_URL, url);
	libcurl_bypass_proxy_if_local(curl, easy, g_uri_get_host(uri));
	curl->easy_setopt(easy, CURLOPT_USERAGENT, "dwell/" DWELL_VERSION);
	curl->easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl->easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
	curl->easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(courier->timeout_ns / NS_PER_MS));
	/* Over TLS the server may speak HTTP/2, and then one connection serves all requests. */
	curl->easy_setopt(easy, CURLOPT_PIPEWAIT,
			  (long)g_str_equal(g_uri_get_scheme(uri), "https"));
	if (ca_pem->size) {
		struct curl_blob blob = { ca_pem->data, ca_pem->size, CURL_BLOB_NOCOPY };

		curl->easy_setopt(easy, CURLOPT_CAINFO_BLOB, &blob);
		curl->easy_setopt(easy, CURLOPT_CAINFO, NULL);
		curl->easy_setopt(easy, CURLOPT_CAPATH, NULL);
	}
	curl->easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
	curl->easy_setopt(easy, CURLOPT_POSTFIELDS, body->data);
	curl->easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
	curl->easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
	curl->easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
	curl->easy_setopt(easy, CURLOPT_WRITEDATA, &transfer->reply);
	curl->easy_setopt(easy, CURLOPT_PRIVATE, transfer);
	curl->multi_add_handle(courier->multi, easy);
}

static void await_transfers(struct courier *courier)
{
	const struct libcurl *curl = &courier->curl;
	int count;

	while (curl->multi_perform(courier->multi, &count) == CURLM_OK && count) {
		uint64_t left_ns = courier_time_left_ns(courier);

		if (!left_ns)
			break;
		curl->multi_poll(courier->multi, NULL, 0,
				 (int)MIN(POLL_MS, left_ns / NS_PER_MS + 1), NULL);
	}
	for (const CURLMsg *done; (done = curl->multi_info_read(courier->multi, &count));) {
		struct transfer *transfer;

		curl->easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &transfer);
		transfer->code = done->data.result;
	}
}

static void finish_transfer(struct courier *courier, struct transfer *transfer,
			    struct courier_receipt *receipt)
{
	const struct libcurl *curl = &courier->curl;
	curl_off_t retry_after_s = 0;

	if (transfer->easy) {
		curl->multi_remove_handle(courier->multi, transfer->easy);
		curl->easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &receipt->status);
		curl->easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
		curl->easy_cleanup(transfer->easy);
	}
	receipt->retry_after_ns = CLAMP(retry_after_s, 0, MAX_RETRY_AFTER_S) * NS_PER_S;
	credentials_hide(&courier->credentials, &transfer->reply);
	if (receipt->status >= 200)
		receipt->verdict = answer_judge(courier->protocol, receipt->status,
						&transfer->reply, &receipt->remark);
	else if (*transfer->error)
		buffer_printf(&receipt->remark, "%s", transfer->error);
	else
		buffer_printf(&receipt->remark, "%s", curl->easy_strerror(transfer->code));
	buffer_clear(&transfer->reply);
}

void courier_send(struct courier *courier, const struct push_request *requests, size_t count,
		  struct courier_receipt *receipts)
{
	const char *ca_file = courier->address.ca_file;
	auto_buffer ca_pem = { 0 };

	for (size_t i = 0; i < count; i++)
		receipts[i] = (struct courier_receipt){ .verdict = PUSH_TRY_AGAIN };
	if (credentials_read(&courier->credentials, courier->address.auth_file,
			     courier->address.tenant_file, &receipts->remark) < 0)
		return;
	if (ca_file && read_ca_file(ca_file, &ca_pem, &receipts->remark) < 0)
		return;

	auto_free struct transfer *transfers = xcalloc(count, sizeof(*transfers));
	struct curl_slist *headers = list_headers(courier);

	for (size_t i = 0; i < count; i++)
		start_transfer(courier, &transfers[i], &requests[i].body, headers, &ca_pem);
	await_transfers(courier);
	for (size_t i = 0; i < count; i++)
		finish_transfer(courier, &transfers[i], &receipts[i]);
	courier->curl.slist_free_all(headers);
}

void courier_sleep(struct courier *courier, uint64_t until_ns)
{
	for (uint64_t now_ns; !courier->deadline_ns && (now_ns = clock_now_ns()) < until_ns;)
		courier->curl.multi_poll(courier->multi, NULL, 0,
					 (int)((until_ns - now_ns) / NS_PER_MS + 1), NULL);
}

void courier_set_deadline(struct courier *courier, uint64_t deadline_ns)
{
	courier->deadline_ns = deadline_ns;
	courier->curl.multi_wakeup(courier->multi);
}

bool courier_has_deadline(const struct courier *courier)
{
	return courier->deadline_ns;
}

uint64_t courier_time_left_ns(const struct courier *courier)
{
	uint64_t deadline_ns = courier->deadline_ns, now_ns = clock_now_ns();

	if (!deadline_ns)
		return UINT64_MAX;
	return deadline_ns - MIN(now_ns, deadline_ns);
}
