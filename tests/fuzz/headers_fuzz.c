/* The headers that decide who gets an answer. An input is those of struct access_request, in its
 * order, where an empty one is absent. */
#include <glib.h>

#include "fuzz.h"
#include "server/http/access.h"

#define TOKEN "s3cr3t"

enum {
	HEADERS = 6
};

void fuzz_seed(void)
{
	static const char *const requests[][HEADERS] = {
		{ ("Bearer " TOKEN), "a.localhost:80", "http://a.localhost:80", "", "", "" },
		{ "Basic dTpzM2NyM3Q=", "[::1]:80", "", "https://proxy.example./a", "", "" },
		{ "", "Proxy.example", "", "", "same-origin", "document" },
	};

	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		auto_buffer seed = { 0 };

		for (size_t header = 0; header < HEADERS; header++)
			fuzz_put_part(&seed, requests[i][header], strlen(requests[i][header]));
		fuzz_add_seed(&seed);
	}
}

static struct access *new_access(bool has_token)
{
	const char *path =
		fuzz_path((struct cursor){ (const uint8_t *)TOKEN, .left = strlen(TOKEN) });
	union listener_address address;
	struct access *access;

	require(listener_parse("127.0.0.1:80", &address) == 0);
	require(access_new(&(struct access_options){ has_token ? path : NULL, &address,
						     &(const char *){ "proxy.example" }, 1,
						     .no_auth = true },
			   &access, NULL) == 0);
	return access;
}

static bool is_admitted(const struct access *access, const struct access_request *request)
{
	struct reply reply = { 0 };
	bool is_so = access_admit(access, request, &reply);

	require(is_so == !reply.status);
	require(is_so || fuzz_is_printable(g_strchomp(reply.body.data)));
	reply_clear(&reply);
	return is_so;
}

static bool mentions_token(const char *authorization)
{
	size_t size = 0;
	auto_free guchar *pair =
		g_base64_decode(authorization + strcspn(authorization, " "), &size);

	return strstr(authorization, TOKEN) || memmem(pair, size, TOKEN, strlen(TOKEN));
}

/* An address has no letters past f, unless it has a zone. */
static bool may_be_own(const char *host)
{
	const char *end = host + strcspn(host, *host == '[' ? "]%" : ":");

	return strcasestr(host, "localhost") || strcasestr(host, "proxy.example") ||
	       host + strspn(host, "[0123456789abcdefABCDEF.:") >= end;
}

void fuzz_run(struct cursor input)
{
	static struct access *without_token, *with_token;
	char *texts[HEADERS];

	without_token = without_token ?: new_access(false);
	with_token = with_token ?: new_access(true);
	for (size_t i = 0; i < HEADERS; i++) {
		struct cursor part = fuzz_take_part(&input);

		texts[i] = part.left ? fuzz_text(part) : NULL;
	}

	const struct access_request request = {
		"/profile", texts[0], texts[1], texts[2], texts[3], texts[4], .fetch_dest = texts[5]
	};

	require(!is_admitted(with_token, &request) || mentions_token(request.authorization ?: ""));
	require(!is_admitted(without_token, &request) || may_be_own(request.host ?: ""));
	for (size_t i = 0; i < HEADERS; i++)
		free(texts[i]);
}
