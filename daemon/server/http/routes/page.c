#include "server/http/routes/page.h"

#include <glib.h>

#include "base/alloc.h"

/* Names from profiled programs are on the page, so nothing but its own files may run or load. */
#define POLICY                                                                                     \
	"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                \
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "        \
	"require-trusted-types-for 'script'"

static const struct {
	const char *extension, *content_type;
} types[] = {
	{ ".html", "text/html; charset=utf-8" },
	{ ".css", "text/css; charset=utf-8" },
	{ ".js", "text/javascript; charset=utf-8" },
	{ ".svg", "image/svg+xml" },
};

void page_answer(const struct route_call *call)
{
	const char *name = call->path[1] ? call->path + strlen(PAGE_PREFIX) : "index.html";
	struct reply *reply = call->reply;
	const struct page_file *file = page_files;

	while (file->name && strcmp(file->name, name) != 0)
		file++;
	if (!file->name) {
		reply_refuse(reply, MHD_HTTP_NOT_FOUND, "The web page has no file \"%.64s\".",
			     name);
		return;
	}
	reply->status = MHD_HTTP_OK;
	reply->content_type = REPLY_PLAIN_TEXT;
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (g_str_has_suffix(name, types[i].extension))
			reply->content_type = types[i].content_type;
	buffer_append(&reply->body, file->data, file->size);
	reply_add_header(reply, MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, POLICY);
	reply_add_header(reply, "Referrer-Policy", "no-referrer");
}
