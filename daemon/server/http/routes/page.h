/* The files of daemon/server/web, which mk/web.mk puts into the program. */
#pragma once

#include "server/http/routes/routes.h"

#define PAGE_PREFIX "/web/"

struct page_file {
	const char *name; /* below daemon/server/web */
	const unsigned char *data;
	size_t size;
};

/* A row without a name comes last. */
extern const struct page_file page_files[];

/* Answers "/" and the paths below PAGE_PREFIX. */
void page_answer(const struct route_call *call);
