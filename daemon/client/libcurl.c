#include "client/libcurl.h"

#include <dlfcn.h>
#include <errno.h>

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
