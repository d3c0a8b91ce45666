#include "cli/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void warn(struct guard *guard, const char *warning)
{
	if (warning)
		array_push(&guard->warnings, warning);
}

static struct access_options access_options_of(const struct settings *settings, uid_t own_uid)
{
	return (struct access_options){ .address = &settings->listen,
					.hosts = settings->hosts.items,
					.host_count = settings->hosts.count,
					.no_auth = settings->no_auth,
					.own_uid = own_uid,
					.sudo_uid = getenv("SUDO_UID") };
}

int guard_load(struct guard *guard, const struct settings *settings, struct buffer *problem)
{
	struct access_options options = access_options_of(settings, geteuid());

	options.token_file = settings->token_file;

	int r = access_new(&options, &guard->access, problem);

	if (r == 0 && settings->tls_cert)
		r = tls_new(settings->tls_cert, settings->tls_key, &guard->tls, problem);
	if (r < 0)
		return r;
	warn(guard, access_warning(guard->access));
	if (guard->tls)
		warn(guard, guard->tls->warning);
	else if (settings->token_file && !listener_is_local(&settings->listen))
		warn(guard, "the token and the profiles cross the network in the clear; add "
			    "--tls-cert and --tls-key");
	return 0;
}

/* The file has the digest, and then the certificate and the key as strings. */
int guard_share(const struct guard *guard)
{
	struct token_digest digest = access_get_token_digest(guard->access);
	auto_close int fd = memfd_create("dwell-guard", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || write(fd, &digest, sizeof(digest)) < 0)
		return -errno;
	if (guard->tls && dprintf(fd, "%s%c%s", guard->tls->chain, '\0', guard->tls->key) < 0)
		return -errno;
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0)
		return -errno;
	return take_fd(&fd);
}

int guard_inherit(struct guard *guard, const struct settings *settings, uid_t own_uid, int fd)
{
	struct access_options options = access_options_of(settings, own_uid);
	auto_buffer shared = { 0 };
	auto_buffer problem = { 0 };
	int r = lseek(fd, 0, SEEK_SET) < 0 ? -errno : buffer_read_fd(&shared, fd, SIZE_MAX);

	if (r < 0)
		return r;
	if (shared.size < sizeof(struct token_digest))
		return -EBADMSG;
	if (settings->token_file)
		options.token_digest = (const struct token_digest *)shared.data;
	if (settings->tls_cert) {
		const char *chain = shared.data + sizeof(struct token_digest);
		struct tls tls = { xstrdup(chain), .key = xstrdup(chain + strlen(chain) + 1) };

		guard->tls = xmemdup(&tls, sizeof(tls));
	}
	return access_new(&options, &guard->access, &problem);
}

void guard_clear(struct guard *guard)
{
	access_free(guard->access);
	tls_free(guard->tls);
	array_free(&guard->warnings);
	*guard = (struct guard){ 0 };
}
