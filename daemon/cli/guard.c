#include "cli/guard.h"

static void warn(struct guard *guard, const char *warning)
{
	if (warning)
		array_push(&guard->warnings, warning);
}

int guard_load(struct guard *guard, const struct settings *settings, uid_t own_uid,
	       struct buffer *problem)
{
	struct access_options options = { .token_file = settings->token_file,
					  .address = &settings->listen,
					  .hosts = settings->hosts.items,
					  .host_count = settings->hosts.count,
					  .no_auth = settings->no_auth,
					  .own_uid = own_uid,
					  .sudo_uid = getenv("SUDO_UID") };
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

void guard_clear(struct guard *guard)
{
	access_free(guard->access);
	tls_free(guard->tls);
	array_free(&guard->warnings);
	*guard = (struct guard){ 0 };
}
