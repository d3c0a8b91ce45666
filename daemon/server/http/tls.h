/* The server's certificate and key. */
#pragma once

#include "base/alloc.h"
#include "base/buffer.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct tls {
	char *chain, *key; /* in PEM */
	char *warning;     /* if clients will refuse the certificate, and else NULL */
};

/* Reads both and checks that they belong together. Returns 0, or -errno with a sentence in
 * @problem. */
int tls_new(const char *chain_path, const char *key_path, struct tls **out, struct buffer *problem);
void tls_free(struct tls *tls);
DEFINE_CLEANUP(tls)
