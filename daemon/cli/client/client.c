#include "cli/client/client.h"

#include <errno.h>
#include <glib.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/libcurl.h"
#include "base/log.h"
#include "base/text_file.h"
#include "base/version.h"

#define UNIX_PREFIX "unix:"

enum {
	CONNECT_TIMEOUT_S = 10,
	MAX_REPLY_BYTES = 1 << 30,
	MAX_QUOTED_BYTES = 800,
};

struct client {
	struct libcurl curl;
	CURLM *multi;
	CURL *easy;
	char *base, *name;
	struct buffer body;
	char error[CURL_ERROR_SIZE];
};

static GUri *parse_http(const char *url)
{
	auto_free char *whole = xasprintf("%s%s", strstr(url, "://") ? "" : "http://", url);
	g_autoptr(GUri) uri =
		g_uri_parse(whole, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED, NULL);

	if (!uri || g_uri_get_query(uri) || g_uri_get_fragment(uri) ||
	    !*(g_uri_get_host(uri) ?: "") ||
	    !g_strv_contains((const char *[]){ "http", "https", NULL }, g_uri_get_scheme(uri)))
		return NULL;
	return take_ptr(uri);
}

static const char *socket_path(const char *url)
{
	size_t length = strlen(UNIX_PREFIX);

	return strncmp(url, UNIX_PREFIX, length) == 0 ? url + length : NULL;
}

bool client_is_url(const char *url)
{
	const char *path = socket_path(url);

	if (path)
		return *path && strlen(path) < sizeof((struct sockaddr_un){ 0 }.sun_path);

	g_autoptr(GUri) uri = parse_http(url);

	return uri;
}

static void aim(struct client *client, const char *url)
{
	const char *path = socket_path(url);
	g_autoptr(GUri) uri = parse_http(path ? "localhost" : url);

	client->base = g_uri_to_string(uri);
	for (char *end = strchr(client->base, '\0'); end[-1] == '/';)
		*--end = '\0';
	client->name = path ? xstrdup(url) : g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO);
	client->curl.easy_setopt(client->easy, CURLOPT_UNIX_SOCKET_PATH, path);
	libcurl_bypass_proxy_if_local(&client->curl, client->easy, g_uri_get_host(uri));
}

static size_t receive(const char *data, size_t size, size_t count, void *context)
{
	struct buffer *body = context;

	if (body->size + size * count > MAX_REPLY_BYTES)
		return 0;
	buffer_append(body, data, size * count);
	return size * count;
}

static int set_credentials(struct client *client, const struct client_options *options)
{
	auto_free char *token = NULL;
	auto_buffer problem = { 0 };

	if (options->ca_file) {
		client->curl.easy_setopt(client->easy, CURLOPT_CAINFO, options->ca_file);
		client->curl.easy_setopt(client->easy, CURLOPT_CAPATH, NULL);
	}
	if (!options->token_file)
		return 0;
	if (text_file_read_secret(options->token_file, "the token", &token, &problem) < 0)
		return log_error(-EIO, "%s", problem.data);
	client->curl.easy_setopt(client->easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
	client->curl.easy_setopt(client->easy, CURLOPT_XOAUTH2_BEARER, token);
	return 0;
}

int client_new(const struct client_options *options, struct client **out)
{
	scoped(client) *client = xcalloc(1, sizeof(*client));
	const struct libcurl *curl = &client->curl;
	int r = libcurl_load(&client->curl);

	if (r < 0)
		return r;
	client->easy = curl->easy_init();
	client->multi = curl->multi_init();
	if (!client->easy || !client->multi)
		return log_error(-EIO, "cannot set up libcurl");
	r = set_credentials(client, options);
	if (r < 0)
		return r;
	aim(client, options->url);
	curl->easy_setopt(client->easy, CURLOPT_USERAGENT, "dwell/" DWELL_VERSION);
	curl->easy_setopt(client->easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
	curl->easy_setopt(client->easy, CURLOPT_ERRORBUFFER, client->error);
	curl->easy_setopt(client->easy, CURLOPT_WRITEFUNCTION, receive);
	curl->easy_setopt(client->easy, CURLOPT_WRITEDATA, &client->body);
	*out = take_ptr(client);
	return 0;
}

void client_free(struct client *client)
{
	if (!client)
		return;
	/* This takes the request out of the multi handle, too. */
	if (client->easy)
		client->curl.easy_cleanup(client->easy);
	if (client->multi)
		client->curl.multi_cleanup(client->multi);
	buffer_clear(&client->body);
	free(client->base);
	free(client->name);
	free(client);
}

const char *client_name(const struct client *client)
{
	return client->name;
}

void client_begin(struct client *client, const char *target, uint64_t patience_ns)
{
	auto_free char *url = xasprintf("%s%s", client->base, target);

	buffer_clear(&client->body);
	client->curl.easy_setopt(client->easy, CURLOPT_URL, url);
	client->curl.easy_setopt(client->easy, CURLOPT_TIMEOUT_MS, (long)(patience_ns / NS_PER_MS));
	client->curl.multi_add_handle(client->multi, client->easy);
}

/* A port that speaks TLS hangs up on a plain request. */
static bool may_want_tls(const struct client *client, CURLcode code)
{
	return g_str_has_prefix(client->name, "http://") &&
	       (code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR);
}

static int explain_failure(struct client *client, CURLcode code, struct buffer *problem)
{
	long error = 0;

	client->curl.easy_getinfo(client->easy, CURLINFO_OS_ERRNO, &error);
	if (code == CURLE_COULDNT_CONNECT && error)
		buffer_printf(
			problem, "cannot connect to %s: %s; %s", client->name, strerror((int)error),
			error == EACCES ? "run as the daemon's user or as root"
					: "start `dwell serve`, or give its address with --url");
	else if (code == CURLE_PEER_FAILED_VERIFICATION)
		buffer_printf(
			problem,
			"cannot trust %s: %s; use a name in its certificate, and give its issuer with --tls-ca",
			client->name, client->error);
	else if (code == CURLE_WRITE_ERROR)
		buffer_printf(problem, "the reply from %s is larger than %d MiB; ask for less",
			      client->name, MAX_REPLY_BYTES >> 20);
	else
		buffer_printf(problem, "no reply from %s: %s%s", client->name,
			      *client->error ? client->error : client->curl.easy_strerror(code),
			      may_want_tls(client, code)
				      ? "; if it serves TLS, give --url with https://"
				      : "");
	return -EIO;
}

static int take_reply(struct client *client, struct buffer *body, struct buffer *problem)
{
	const char *text = client->body.data ?: "";
	int length = (int)MIN(strcspn(text, "\r\n"), MAX_QUOTED_BYTES);
	long status = 0;

	client->curl.easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
	if (status == 200) {
		*body = client->body;
		client->body = (struct buffer){ 0 };
		return 0;
	}
	if (status == 401) {
		buffer_printf(problem, "%s answered 401: give its current token with --token-file",
			      client->name);
		return -EIO;
	}
	if (status != 400 || !length)
		buffer_printf(problem, "%s answered %ld%s", client->name, status,
			      length ? ": " : "");
	buffer_printf(problem, "%.*s", length, text);
	return status == 400 ? -EINVAL : -EIO;
}

int client_continue(struct client *client, int fd, int timeout_ms, struct buffer *body,
		    struct buffer *problem)
{
	const struct libcurl *curl = &client->curl;
	struct curl_waitfd other = { .fd = fd, .events = CURL_WAIT_POLLIN };
	int count;

	curl->multi_poll(client->multi, &other, fd >= 0, timeout_ms, NULL);
	curl->multi_perform(client->multi, &count);

	const CURLMsg *message = curl->multi_info_read(client->multi, &count);

	if (!message)
		return -EINPROGRESS;

	CURLcode code = message->data.result;

	curl->multi_remove_handle(client->multi, client->easy);
	return code == CURLE_OK ? take_reply(client, body, problem)
				: explain_failure(client, code, problem);
}

int client_get(struct client *client, const char *target, uint64_t patience_ns, struct buffer *body)
{
	auto_buffer problem = { 0 };
	int r;

	client_begin(client, target, patience_ns);
	do
		r = client_continue(client, -1, 1000, body, &problem);
	while (r == -EINPROGRESS);
	return r < 0 ? log_error(r, "%s", problem.data) : 0;
}

const char *client_get_header(const struct client *client, const char *name, size_t index)
{
	struct curl_header *header;

	if (client->curl.easy_header(client->easy, name, index, CURLH_HEADER, -1, &header))
		return NULL;
	return header->value;
}
