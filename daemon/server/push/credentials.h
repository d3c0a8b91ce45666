/* The headers that say who is pushing, read from files. No message quotes what a file holds. */
#pragma once

#include <glib.h>

#include "base/buffer.h"

/* Starts as all zeroes. */
struct credentials {
	GStrv headers;
	GStrv secrets; /* what a server might repeat of them */
};

/* Either path may be NULL. Returns 0, or -errno with the cause in @problem. */
int credentials_read(struct credentials *credentials, const char *auth_path,
		     const char *tenant_path, struct buffer *problem);
/* Overwrites each secret in @text, which may hold any bytes, with asterisks. */
void credentials_hide(const struct credentials *credentials, struct buffer *text);
void credentials_clear(struct credentials *credentials);
