#include "base/libcurl.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib.h>

#include "base/log.h"

#define IS_FOUND(name) &&(curl->name = dlsym(library, "curl_" #name))

int libcurl_load(struct libcurl *curl)
{
	void *library = dlopen("libcurl.so.4", RTLD_NOW);

	if (library LIBCURL_FUNCTIONS(IS_FOUND))
		return 0;
	return log_error(-ELIBACC, "cannot load libcurl: %s; install libcurl4, 7.83 or later",
			 dlerror());
}

void libcurl_bypass_proxy_if_local(const struct libcurl *curl, CURL *easy, const char *host)
{
	if (strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
	    (g_hostname_is_ip_address(host) && g_str_has_prefix(host, "127.")))
		curl->easy_setopt(easy, CURLOPT_PROXY, "");
}
