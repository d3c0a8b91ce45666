#include "server/http/access.h"

#include <glib.h>
#include <gnutls/crypto.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"

#define PAGE_PATH "/"
#define HEALTH_PATH "/healthz"
#define METRICS_PATH "/metrics"

enum {
	SHORTEST_SAFE_TOKEN = 16
};

struct access {
	bool has_token, is_unix, checks_users;
	uid_t own_uid, sudo_uid; /* root's, without sudo */
	struct token_digest token;
	ARRAY(char *) hosts;
	char *warning;
};

static struct token_digest digest_of(const void *data, size_t size)
{
	struct token_digest digest;

	if (gnutls_hash_fast(GNUTLS_DIG_SHA256, data, size, digest.bytes) < 0)
		abort();
	return digest;
}

static int read_token(struct access *access, const char *path, struct buffer *problem)
{
	auto_free char *token = NULL;
	struct stat status;
	int r = text_file_read_secret(path, "the token", &token, problem);

	if (r < 0)
		return r;
	access->has_token = true;
	access->token = digest_of(token, strlen(token));
	if (file_stat(path, &status) == 0 && status.st_mode & S_IROTH)
		access->warning = xasprintf(
			"the mode of %s lets every user read the token; chmod o-r it", path);
	else if (strlen(token) < SHORTEST_SAFE_TOKEN)
		access->warning = xasprintf("the token in %s is short enough to guess; make one "
					    "with `openssl rand -hex 32`",
					    path);
	return 0;
}

static uid_t parse_sudo_uid(const char *text)
{
	uint64_t uid;

	return text && text_parse_number(text, 0, UINT32_MAX, &uid) == 0 ? (uid_t)uid : 0;
}

int access_new(const struct access_options *options, struct access **out, struct buffer *problem)
{
	scoped(access) *access = xcalloc(1, sizeof(*access));
	int r = options->token_file ? read_token(access, options->token_file, problem) : 0;

	if (r < 0)
		return r;
	if (options->token_digest) {
		access->has_token = true;
		access->token = *options->token_digest;
	}
	access->is_unix = options->address->any.sa_family == AF_UNIX;
	/* A Unix socket's mode says who gets in there. */
	access->checks_users = !access->has_token && !access->is_unix && !options->no_auth;
	access->own_uid = options->own_uid;
	access->sudo_uid = parse_sudo_uid(options->sudo_uid);
	for (size_t i = 0; i < options->host_count; i++)
		array_push(&access->hosts, xstrdup(options->hosts[i]));
	if (!listener_is_local(options->address))
		array_push(&access->hosts, xstrdup(g_get_host_name()));
	*out = take_ptr(access);
	return 0;
}

void access_free(struct access *access)
{
	if (!access)
		return;
	array_foreach(host, &access->hosts)
		free(*host);
	array_free(&access->hosts);
	free(access->warning);
	free(access);
}

struct token_digest access_get_token_digest(const struct access *access)
{
	return access->token;
}

const char *access_warning(const struct access *access)
{
	return access->warning;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

struct access_request access_read_request(struct MHD_Connection *connection, const char *path)
{
	return (struct access_request){
		.path = path,
		.authorization = header(connection, MHD_HTTP_HEADER_AUTHORIZATION),
		.host = header(connection, MHD_HTTP_HEADER_HOST),
		.origin = header(connection, MHD_HTTP_HEADER_ORIGIN),
		.referer = header(connection, MHD_HTTP_HEADER_REFERER),
		.fetch_site = header(connection, "Sec-Fetch-Site"),
		.fetch_dest = header(connection, "Sec-Fetch-Dest"),
	};
}

static bool is_token(const struct access *access, const void *data, size_t size)
{
	struct token_digest offered = digest_of(data, size);

	return access->has_token && gnutls_memcmp(&offered, &access->token, sizeof(offered)) == 0;
}

/* Returns what follows @scheme, which the caller frees, or NULL. */
static char *credentials(const struct access_request *request, const char *scheme)
{
	const char *value = request->authorization ?: "";

	if (g_ascii_strncasecmp(value, scheme, strlen(scheme)) != 0)
		return NULL;
	return g_strstrip(xstrdup(value + strlen(scheme)));
}

static bool has_bearer_token(const struct access *access, const struct access_request *request)
{
	auto_free char *token = credentials(request, "Bearer ");

	return token && is_token(access, token, strlen(token));
}

static bool has_password(const struct access *access, const struct access_request *request)
{
	auto_free char *encoded = credentials(request, "Basic ");
	size_t size = 0;
	auto_free guchar *pair = encoded ? g_base64_decode(encoded, &size) : NULL;
	const guchar *colon = size ? memchr(pair, ':', size) : NULL;

	return colon && is_token(access, colon + 1, size - (colon + 1 - pair));
}

/* Takes HOST, HOST:PORT or [IPV6]:PORT. The caller frees the name. */
static char *name_of(const char *authority)
{
	bool is_bracketed = *authority == '[';
	const char *name = authority + is_bracketed;
	size_t length = strcspn(name, is_bracketed ? "]" : ":");

	return g_ascii_strdown(name, (ssize_t)length - (length && name[length - 1] == '.'));
}

static bool is_listed(const struct access *access, const char *authority)
{
	auto_free char *name = name_of(authority);

	array_foreach(host, &access->hosts)
		if (g_ascii_strcasecmp(*host, name) == 0)
			return true;
	return false;
}

/* Any site can point a name of its own at this machine, and browsers then let it read the replies.
 * It cannot do so with an address, and no browser reaches a Unix socket. */
static bool is_own_host(const struct access *access, const char *host)
{
	if (!host || access->is_unix)
		return true;

	auto_free char *name = name_of(host);

	return g_hostname_is_ip_address(name) || strcmp(name, "localhost") == 0 ||
	       g_str_has_suffix(name, ".localhost") || is_listed(access, host);
}

static bool is_own_url(const struct access *access, const char *url, const char *host)
{
	const char *slashes = strstr(url, "://");

	if (!slashes)
		return false;

	auto_free char *authority = g_strndup(slashes + 3, strcspn(slashes + 3, "/"));

	return g_ascii_strcasecmp(authority, host ?: "") == 0 || is_listed(access, authority);
}

/* Browsers send Sec-Fetch headers only over TLS and to loopback. Another port is another site. */
static bool is_cross_site(const struct access *access, const struct access_request *request)
{
	const char *source = request->origin ?: request->referer;

	if (request->fetch_site)
		return strcmp(request->fetch_site, "same-origin") != 0 &&
		       strcmp(request->fetch_site, "none") != 0;
	return source && !is_own_url(access, source, request->host);
}

static bool follows_link_to_page(const struct access_request *request)
{
	return strcmp(request->path, PAGE_PATH) == 0 && !request->origin &&
	       strcmp(request->fetch_dest ?: "document", "document") == 0;
}

bool access_trusts(const struct access *access, const struct peer *peer)
{
	if (!access->checks_users)
		return true;
	return peer->has_uid &&
	       (peer->uid == 0 || peer->uid == access->own_uid || peer->uid == access->sudo_uid);
}

static bool needs_known_user(const struct access *access, const struct access_request *request)
{
	return !access_trusts(access, &request->peer) && strcmp(request->path, HEALTH_PATH) != 0 &&
	       strcmp(request->path, METRICS_PATH) != 0;
}

bool access_needs_membership(const struct access *access, const struct access_request *request)
{
	return request->peer.has_uid && needs_known_user(access, request);
}

static bool is_member(const struct access_request *request)
{
	return request->membership && request->membership->is_member;
}

static void refuse_user(const struct access_request *request, struct reply *reply)
{
	const struct membership *membership = request->membership;
	uid_t uid = request->peer.uid;

	if (!membership) {
		reply_refuse(reply, MHD_HTTP_FORBIDDEN,
			     "dwell cannot tell which user of this machine has connected; connect "
			     "straight to its port, or start it with --token-file.");
	} else if (membership->error) {
		reply_refuse(reply, MHD_HTTP_SERVICE_UNAVAILABLE,
			     "dwell cannot look up the groups of user %u: %s; try again later, or "
			     "use sudo.",
			     uid, strerror(-membership->error));
	} else if (!*membership->user) {
		reply_refuse(
			reply, MHD_HTTP_FORBIDDEN,
			"The user %u has no account on this machine, so is not in the group " MEMBERS_GROUPS_TEXT
			"; use sudo, or start dwell with --token-file.",
			uid);
	} else {
		reply_refuse(reply, MHD_HTTP_FORBIDDEN,
			     "The user %s is not in the group " MEMBERS_GROUPS_TEXT
			     "; use sudo, or get in with `%ssudo usermod -aG " MEMBERS_OWN_GROUP
			     " %s`, which works at once.",
			     membership->user,
			     membership->has_own_group ? ""
						       : "sudo groupadd -r " MEMBERS_OWN_GROUP
							 " && ",
			     membership->user);
	}
}

bool access_admit(const struct access *access, const struct access_request *request,
		  struct reply *reply)
{
	/* A browser adds a password to any site's requests, but never a bearer token. */
	if (has_bearer_token(access, request))
		return true;
	if (!access->has_token && !is_own_host(access, request->host)) {
		reply_refuse(reply, MHD_HTTP_FORBIDDEN,
			     "dwell does not answer to the name \"%.128s\"; use its address, or "
			     "start it with --allow-host or --token-file.",
			     request->host);
	} else if (is_cross_site(access, request) && !follows_link_to_page(request)) {
		reply_refuse(reply, MHD_HTTP_FORBIDDEN,
			     "Other sites may only link to dwell's page; enter this URL in the "
			     "address bar, or give a reverse proxy's name to --allow-host.");
	} else if (access->has_token && strcmp(request->path, HEALTH_PATH) != 0 &&
		   !has_password(access, request)) {
		reply_refuse(reply, MHD_HTTP_UNAUTHORIZED,
			     "%s; send it as a bearer token, or as the password of any user.",
			     request->authorization ? "That is not dwell's token"
						    : "This needs dwell's token");
		reply_add_header(reply, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"dwell\"");
	} else if (needs_known_user(access, request) && !is_member(request)) {
		refuse_user(request, reply);
	} else {
		return true;
	}
	return false;
}
