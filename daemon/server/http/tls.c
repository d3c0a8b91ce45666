#include "server/http/tls.h"

#include <errno.h>
#include <gnutls/x509.h>
#include <stdlib.h>
#include <string.h>

#include "base/text_file.h"

enum {
	MAX_PEM_BYTES = 256 << 10
};

static gnutls_datum_t datum_of(char *text)
{
	return (gnutls_datum_t){ (unsigned char *)text, (unsigned)strlen(text) };
}

static int check_certificate(struct tls *tls, const char *path, struct buffer *problem)
{
	gnutls_datum_t pem = datum_of(tls->chain);
	gnutls_x509_crt_t certificate = NULL;
	int r = gnutls_x509_crt_init(&certificate)
			?: gnutls_x509_crt_import(certificate, &pem, GNUTLS_X509_FMT_PEM);

	if (r < 0)
		buffer_printf(problem, "%s holds no certificate in PEM form: %s", path,
			      gnutls_strerror(r));
	else if (gnutls_x509_crt_get_expiration_time(certificate) < time(NULL))
		tls->warning = xasprintf("the certificate in %s has expired; renew it", path);
	gnutls_x509_crt_deinit(certificate);
	return r < 0 ? -EINVAL : 0;
}

/* libmicrohttpd makes the same call, but would not say what is wrong. */
static int check_key(struct tls *tls, const char *path, struct buffer *problem)
{
	gnutls_datum_t chain = datum_of(tls->chain), key = datum_of(tls->key);
	gnutls_certificate_credentials_t pair = NULL;
	int r = gnutls_certificate_allocate_credentials(&pair)
			?: gnutls_certificate_set_x509_key_mem(pair, &chain, &key,
							       GNUTLS_X509_FMT_PEM);

	if (r == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
		buffer_printf(problem, "the key in %s is not that of the first certificate", path);
	else if (r < 0)
		buffer_printf(problem, "%s holds no key in PEM form without a passphrase: %s", path,
			      gnutls_strerror(r));
	if (pair)
		gnutls_certificate_free_credentials(pair);
	return r < 0 ? -EINVAL : 0;
}

int tls_new(const char *chain_path, const char *key_path, struct tls **out, struct buffer *problem)
{
	scoped(tls) *tls = xcalloc(1, sizeof(*tls));
	int r = text_file_read(chain_path, "the certificate", MAX_PEM_BYTES, &tls->chain, problem);

	if (r == 0)
		r = text_file_read(key_path, "the key", MAX_PEM_BYTES, &tls->key, problem);
	if (r == 0)
		r = check_certificate(tls, chain_path, problem)
			    ?: check_key(tls, key_path, problem);
	if (r == 0)
		*out = take_ptr(tls);
	return r;
}

void tls_free(struct tls *tls)
{
	if (!tls)
		return;
	free(tls->chain);
	free(tls->key);
	free(tls->warning);
	free(tls);
}
