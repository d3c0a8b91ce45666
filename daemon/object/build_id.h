/* A file's build ID, as text. */
#pragma once

#include <stddef.h>

enum {
	BUILD_ID_SIZE = 129 /* in hex, with its NUL */
};

/* Stores "" unless @size is that of a usable ID. */
void build_id_format(const void *bytes, size_t size, char hex[BUILD_ID_SIZE]);
