#include "server/http/access.h"

#include <errno.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unit.h"

#define TOKEN "s3cr3t:with-a-colon"
#define LOOPBACK "127.0.0.1:9747"

enum {
	ADMITTED = 0
};

static struct buffer problem;

/* @token is what the file holds, or NULL for no file. */
static int load(const char *token, const char *listen, int mode, struct access **access)
{
	static const char *const hosts[] = { "Proxy.example" };
	char path[] = "/tmp/dwell-token-XXXXXX";
	union listener_address address;

	close(mkstemp(path));
	assert_true(g_file_set_contents_full(path, token ?: "", -1, 0, 0600, NULL));
	assert_int_equal(chmod(path, mode) ?: listener_parse(listen, &address), 0);
	buffer_clear(&problem);

	int r = access_new(&(struct access_options){ token ? path : NULL, &address, hosts,
						     .host_count = 1, .no_auth = true },
			   access, &problem);

	unlink(path);
	return r;
}

static unsigned judge(const char *token, const char *listen, struct access_request request)
{
	scoped(access) *access = NULL;
	struct reply reply = { 0 };

	assert_int_equal(load(token, listen, 0600, &access), 0);
	request.path = request.path ?: "/profile";

	bool is_admitted = access_admit(access, &request, &reply);
	unsigned status = reply.status;

	assert_int_equal(is_admitted, status == ADMITTED);
	reply_clear(&reply);
	return status;
}

#define JUDGE(token, ...) judge(token, LOOPBACK, (struct access_request){ __VA_ARGS__ })

static unsigned judge_basic(const char *pair, const char *fetch_site)
{
	auto_free char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
	auto_free char *header = xasprintf("Basic %s", encoded);

	return JUDGE(TOKEN, .authorization = header, .fetch_site = fetch_site);
}

static void only_the_whole_token_admits(void **state)
{
	static const char *const wrong[] = {
		NULL,           "",           "Bearer", "Bearer ",           "Basic ",
		"Basic =",      "Basic !!!!", TOKEN,    "Bearer " TOKEN "x", "Basic " TOKEN,
		"Digest " TOKEN
	};

	(void)state;
	assert_int_equal(JUDGE(TOKEN, .authorization = "Bearer " TOKEN), ADMITTED);
	assert_int_equal(JUDGE(TOKEN, .authorization = "bearer  " TOKEN " "), ADMITTED);
	assert_int_equal(judge_basic("anyone:" TOKEN, NULL), ADMITTED);
	assert_int_equal(judge_basic(":" TOKEN, NULL), ADMITTED);
	assert_int_equal(judge_basic(TOKEN, NULL), 401);
	assert_int_equal(judge_basic("anyone:", NULL), 401);
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_int_equal(JUDGE(TOKEN, .authorization = wrong[i]), 401);
	for (size_t i = strlen("Bearer "); i < strlen("Bearer " TOKEN); i++) {
		char header[] = "Bearer " TOKEN;

		header[i] ^= 1;
		assert_int_equal(JUDGE(TOKEN, .authorization = header), 401);
		header[i] = '\0';
		assert_int_equal(JUDGE(TOKEN, .authorization = header), 401);
	}
}

static void with_a_token_only_healthz_is_open(void **state)
{
	(void)state;
	assert_int_equal(JUDGE(TOKEN, .path = "/healthz"), ADMITTED);
	assert_int_equal(JUDGE(TOKEN, .path = "/healthz/../metrics"), 401);
	assert_int_equal(JUDGE(TOKEN, .path = "/", .fetch_site = "cross-site"), 401);
}

static void without_a_token_only_known_names_are_answered(void **state)
{
	static const char *const own[] = {
		NULL,         LOOPBACK,          "[::1]:80",         "192.0.2.7", "LocalHost:8080",
		"localhost.", "dwell.localhost", "proxy.EXAMPLE:443"
	};
	static const char *const foreign[] = { "",
					       "[",
					       "other.example",
					       "localhost.example",
					       "notlocalhost",
					       "127.0.0.1.example:9747",
					       "a.proxy.example" };
	struct access_request by_name = { .host = g_get_host_name() };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(own); i++)
		assert_int_equal(JUDGE(NULL, .host = own[i]), ADMITTED);
	for (size_t i = 0; i < COUNT_OF(foreign); i++) {
		struct access_request request = { .host = foreign[i],
						  .authorization = "Bearer " TOKEN };

		assert_int_equal(judge(NULL, LOOPBACK, request), 403);
		assert_int_equal(judge(NULL, "0.0.0.0:1", request), 403);
		assert_int_equal(judge(NULL, "unix:/a", request), ADMITTED);
		assert_int_equal(judge(TOKEN, LOOPBACK, request), ADMITTED);
	}
	assert_int_equal(judge(NULL, "0.0.0.0:1", by_name), ADMITTED);
}

static void other_sites_can_only_link_to_the_page(void **state)
{
	static const struct {
		struct access_request request;
		unsigned status;
	} cases[] = {
		{ { .fetch_site = "none" }, ADMITTED },
		{ { .fetch_site = "same-origin", .origin = "https://rewritten.example" },
		  ADMITTED },
		{ { .fetch_site = "same-site" }, 403 },
		{ { .fetch_site = "cross-site", .fetch_dest = "document" }, 403 },
		{ { "/", .fetch_site = "cross-site", .fetch_dest = "document" }, ADMITTED },
		{ { "/", .fetch_site = "cross-site", .fetch_dest = "iframe" }, 403 },
		{ { .origin = "http://" LOOPBACK }, ADMITTED },
		{ { .origin = "https://proxy.example:8443" }, ADMITTED },
		{ { .origin = "http://127.0.0.1:3000" }, 403 },
		{ { .origin = "null" }, 403 },
		{ { "/", .origin = "http://other.example" }, 403 },
		{ { .referer = "http://" LOOPBACK "/?a" }, ADMITTED },
		{ { .referer = "http://other.example/" LOOPBACK }, 403 },
		{ { "/", .referer = "http://other.example/wiki" }, ADMITTED },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct access_request request = cases[i].request;

		request.host = LOOPBACK;
		assert_int_equal(judge(NULL, LOOPBACK, request), cases[i].status);
	}
	assert_int_equal(judge_basic(":" TOKEN, "cross-site"), 403);
}

static unsigned judge_user(struct access_options options, const char *listen,
			   struct access_request request)
{
	scoped(access) *access = NULL;
	union listener_address address;
	struct reply reply = { 0 };

	assert_int_equal(listener_parse(listen, &address), 0);
	options.address = &address;
	request.path = request.path ?: "/stalls";
	assert_int_equal(access_new(&options, &access, &problem), 0);
	access_admit(access, &request, &reply);

	unsigned status = reply.status;

	reply_clear(&reply);
	return status;
}

#define JUDGE_USER(sudo, ...)                                                                      \
	judge_user((struct access_options){ .own_uid = geteuid(), .sudo_uid = (sudo) }, LOOPBACK,  \
		   (struct access_request){ __VA_ARGS__ })
#define USER(number) .peer = { true, .uid = (number) }

static void by_default_only_administrators_and_members_get_in(void **state)
{
	static const struct membership member = { .is_member = true }, stranger = { .user = "eve" },
				       failed = { .error = -ETIMEDOUT };
	const struct access_request eve = { USER(54321), .membership = &stranger };

	(void)state;
	assert_int_equal(JUDGE_USER(NULL, USER(0)), ADMITTED);
	assert_int_equal(JUDGE_USER(NULL, USER(geteuid())), ADMITTED);
	assert_int_equal(JUDGE_USER("54321", USER(54321)), ADMITTED);
	assert_int_equal(JUDGE_USER("54321x", USER(54321)), 403);
	assert_int_equal(JUDGE_USER("4295021617", USER(54321)), 403);
	assert_int_equal(JUDGE_USER(NULL, USER(54321), .membership = &member), ADMITTED);
	assert_int_equal(JUDGE_USER(NULL, USER(54321), .membership = &stranger), 403);
	assert_int_equal(JUDGE_USER(NULL, USER(54321), .membership = &failed), 503);
	assert_int_equal(JUDGE_USER(NULL, .peer.has_uid = false), 403);
	assert_int_equal(JUDGE_USER(NULL, .path = "/healthz"), ADMITTED);
	assert_int_equal(JUDGE_USER(NULL, .path = "/metrics"), ADMITTED);
	assert_int_equal(JUDGE_USER(NULL, .path = "/metrics/../stalls"), 403);
	assert_int_equal(judge_user((struct access_options){ 0 }, "0.0.0.0:1", eve), 403);
	assert_int_equal(judge_user((struct access_options){ 0 }, "unix:/a", eve), ADMITTED);
	assert_int_equal(judge_user((struct access_options){ .no_auth = true }, LOOPBACK, eve),
			 ADMITTED);
}

static void a_token_file_works_as_people_save_it(void **state)
{
	static const char *const files[] = { TOKEN "\u00A0\n", TOKEN "\r\n\r\n", "\uFEFF" TOKEN,
					     "\n \t" TOKEN " \r" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(files); i++)
		assert_int_equal(JUDGE(files[i], .authorization = "Bearer " TOKEN), ADMITTED);
}

static void a_bad_token_file_is_refused_without_quoting_it(void **state)
{
	auto_free char *huge = xasprintf(TOKEN "%05000d", 0);
	const char *const cases[][2] = { { "", "is empty" },
					 { " \r\n", "is empty" },
					 { TOKEN "\n" TOKEN, "several lines" },
					 { TOKEN "\u200B", "byte 20 of" },
					 { huge, "larger than 4 KB" } };
	struct access *access = NULL;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_true(load(cases[i][0], LOOPBACK, 0600, &access) < 0);
		assert_contains(problem.data, cases[i][1]);
		assert_null(strstr(problem.data, "s3cr3t"));
	}
}

static void a_weak_or_public_token_gets_a_warning(void **state)
{
	scoped(access) *good = NULL;
	scoped(access) *weak = NULL;
	scoped(access) *public = NULL;

	(void)state;
	assert_int_equal(load(TOKEN, LOOPBACK, 0640, &good), 0);
	assert_int_equal(load("abc", LOOPBACK, 0600, &weak), 0);
	assert_int_equal(load(TOKEN, LOOPBACK, 0644, &public), 0);
	assert_null(access_warning(good));
	assert_contains(access_warning(weak), "guess");
	assert_contains(access_warning(public), "every user");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_whole_token_admits),
		cmocka_unit_test(with_a_token_only_healthz_is_open),
		cmocka_unit_test(without_a_token_only_known_names_are_answered),
		cmocka_unit_test(other_sites_can_only_link_to_the_page),
		cmocka_unit_test(by_default_only_administrators_and_members_get_in),
		cmocka_unit_test(a_token_file_works_as_people_save_it),
		cmocka_unit_test(a_bad_token_file_is_refused_without_quoting_it),
		cmocka_unit_test(a_weak_or_public_token_gets_a_warning),
	};

	return cmocka_run_group_tests_name("access", tests, NULL, NULL);
}
