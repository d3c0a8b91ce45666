#include "push/courier.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/libcurl.h"
#include "base/log.h"
#include "base/version.h"
#include "push/credentials.h"

enum {
	CONNECT_TIMEOUT_S = 10,
	MAX_REPLY_BYTES = 64 << 10,
	MAX_CA_BYTES = 16 << 20,
	MAX_QUOTED_BYTES = 300,
	MAX_RETRY_AFTER_S = 3600,
	POLL_MS = 1000,
};

struct courier {
	const struct protocol *protocol;
	struct push_address address;
	struct libcurl curl;
	CURLM *multi;
	CURL *easy;
	struct credentials credentials;
	struct buffer reply;
	char error[CURL_ERROR_SIZE];
	_Atomic uint64_t deadline_ns; /* or 0 */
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

/* libcurl would find out only as it connects. */
static int check_ca_file(const char *path, struct buffer *problem)
{
	static const char mark[] = "CERTIFICATE-----";
	auto_buffer pem = { 0 };
	int r = buffer_read_file(&pem, path, MAX_CA_BYTES);

	if (r < 0) {
		buffer_printf(problem, "cannot read the certificates in %s: %s", path,
			      strerror(-r));
		return r;
	}
	if (pem.size && memmem(pem.data, pem.size, mark, strlen(mark)))
		return 0;
	buffer_printf(problem, "%s holds no certificate in PEM form", path);
	return -EINVAL;
}

int courier_check_files(const struct push_address *address, struct buffer *problem)
{
	struct credentials credentials = { 0 };
	int r = credentials_read(&credentials, address->auth_file, address->tenant_file, problem);

	credentials_clear(&credentials);
	return r == 0 && address->ca_file ? check_ca_file(address->ca_file, problem) : r;
}

int courier_new(const struct protocol *protocol, const struct push_address *address,
		uint64_t timeout_ns, struct courier **out)
{
	scoped(courier) *courier = xcalloc(1, sizeof(*courier));
	const struct libcurl *curl = &courier->curl;
	g_autoptr(GUri) uri = parse_url(address->url);

	courier->protocol = protocol;
	courier->address = *address;

	auto_free char *url = make_url(courier);
	auto_buffer problem = { 0 };
	int r = courier_check_files(address, &problem);

	if (r < 0)
		return log_error(r, "cannot push to %s: %s", protocol->name, problem.data);
	r = libcurl_load(&courier->curl);
	if (r < 0)
		return r;
	courier->easy = curl->easy_init();
	courier->multi = curl->multi_init();
	if (!courier->easy || !courier->multi)
		return log_error(-EIO, "cannot set up libcurl");

	/* libcurl follows no redirect unless it is told to, so credentials reach only this URL. */
	curl->easy_setopt(courier->easy, CURLOPT_URL, url);
	libcurl_bypass_proxy_if_local(curl, courier->easy, g_uri_get_host(uri));
	curl->easy_setopt(courier->easy, CURLOPT_USERAGENT, "dwell/" DWELL_VERSION);
	curl->easy_setopt(courier->easy, CURLOPT_NOSIGNAL, 1L);
	curl->easy_setopt(courier->easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
	curl->easy_setopt(courier->easy, CURLOPT_TIMEOUT_MS, (long)(timeout_ns / NS_PER_MS));
	curl->easy_setopt(courier->easy, CURLOPT_ERRORBUFFER, courier->error);
	curl->easy_setopt(courier->easy, CURLOPT_WRITEFUNCTION, receive);
	curl->easy_setopt(courier->easy, CURLOPT_WRITEDATA, &courier->reply);
	if (address->ca_file) {
		curl->easy_setopt(courier->easy, CURLOPT_CAINFO, address->ca_file);
		curl->easy_setopt(courier->easy, CURLOPT_CAPATH, NULL);
	}
	*out = take_ptr(courier);
	return 0;
}

void courier_free(struct courier *courier)
{
	if (!courier)
		return;
	if (courier->easy)
		courier->curl.easy_cleanup(courier->easy);
	if (courier->multi)
		courier->curl.multi_cleanup(courier->multi);
	credentials_clear(&courier->credentials);
	buffer_clear(&courier->reply);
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

static CURLcode perform(struct courier *courier)
{
	const struct libcurl *curl = &courier->curl;
	CURLcode code = CURLE_ABORTED_BY_CALLBACK;
	int count;

	curl->multi_add_handle(courier->multi, courier->easy);
	while (curl->multi_perform(courier->multi, &count) == CURLM_OK) {
		const CURLMsg *done = curl->multi_info_read(courier->multi, &count);
		uint64_t now_ns = clock_now_ns(), deadline_ns = courier->deadline_ns ?: UINT64_MAX;

		if (done)
			code = done->data.result;
		if (done || now_ns >= deadline_ns)
			break;
		curl->multi_poll(courier->multi, NULL, 0,
				 (int)MIN(POLL_MS, (deadline_ns - now_ns) / NS_PER_MS + 1), NULL);
	}
	curl->multi_remove_handle(courier->multi, courier->easy);
	return code;
}

/* OTLP's errors are protobuf messages, whose text is readable among a few other bytes. */
static void quote_reply(const struct buffer *reply, struct buffer *remark)
{
	g_autofree char *text = g_strndup(reply->size ? "" : NULL, MAX_QUOTED_BYTES);

	for (size_t i = 0; i < MIN(reply->size, MAX_QUOTED_BYTES); i++)
		text[i] = g_ascii_iscntrl(reply->data[i]) ? ' ' : reply->data[i];
	if (text && *g_strstrip(text))
		buffer_printf(remark, ": %s", text);
}

static void judge(struct courier *courier, struct courier_receipt *receipt)
{
	const struct protocol *protocol = courier->protocol;
	long status = receipt->status;
	curl_off_t retry_after_s = 0;

	credentials_hide(&courier->credentials, &courier->reply);
	if (status / 100 == 2) {
		bool is_partial = protocol->is_partial &&
				  protocol->is_partial(&courier->reply, &receipt->remark);

		receipt->verdict = is_partial ? COURIER_REJECTED : COURIER_ACCEPTED;
		return;
	}
	buffer_printf(&receipt->remark, "answered %ld", status);
	if (status / 100 == 3)
		buffer_printf(&receipt->remark, ", a redirect, which dwell does not follow");
	else
		quote_reply(&courier->reply, &receipt->remark);
	courier->curl.easy_getinfo(courier->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
	receipt->retry_after_ns = CLAMP(retry_after_s, 0, MAX_RETRY_AFTER_S) * NS_PER_S;
	if (protocol->is_retried(status))
		receipt->verdict = COURIER_TRY_AGAIN;
	else if (status == 400 || status == 413 || status == 422)
		receipt->verdict = COURIER_REJECTED;
	else
		receipt->verdict = COURIER_TURNED_AWAY;
}

struct courier_receipt courier_send(struct courier *courier, const struct buffer *body)
{
	struct courier_receipt receipt = { .verdict = COURIER_TRY_AGAIN };
	const struct libcurl *curl = &courier->curl;

	if (credentials_read(&courier->credentials, courier->address.auth_file,
			     courier->address.tenant_file, &receipt.remark) < 0)
		return receipt;

	struct curl_slist *headers = list_headers(courier);

	*courier->error = '\0';
	curl->easy_setopt(courier->easy, CURLOPT_HTTPHEADER, headers);
	curl->easy_setopt(courier->easy, CURLOPT_POSTFIELDS, body->data);
	curl->easy_setopt(courier->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);

	CURLcode code = perform(courier);

	curl->slist_free_all(headers);
	curl->easy_getinfo(courier->easy, CURLINFO_RESPONSE_CODE, &receipt.status);
	if (receipt.status >= 200)
		judge(courier, &receipt);
	else
		buffer_printf(&receipt.remark, "%s",
			      *courier->error ? courier->error : curl->easy_strerror(code));
	buffer_clear(&courier->reply);
	return receipt;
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
