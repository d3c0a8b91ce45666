/* libcurl, loaded when it is first needed. It brings 19 libraries, for TLS, Kerberos and LDAP, that
 * a daemon would otherwise load at each start and keep in memory. */
#pragma once

#include <curl/curl.h>

/* clang-format off */
#define LIBCURL_FUNCTIONS(X) \
	X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_header) \
	X(easy_strerror) X(easy_cleanup) X(multi_init) X(multi_add_handle) \
	X(multi_perform) X(multi_poll) X(multi_info_read) X(multi_remove_handle) \
	X(multi_cleanup) X(multi_wakeup) X(slist_append) X(slist_free_all)
/* clang-format on */

struct libcurl {
#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *name;
	LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
};

/* Fills @curl. Logs a failure with its fix. Returns 0 or -errno. */
int libcurl_load(struct libcurl *curl);
/* $http_proxy is for other machines. */
void libcurl_bypass_proxy_if_local(const struct libcurl *curl, CURL *easy, const char *host);
