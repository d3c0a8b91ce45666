/* Takes requests to one server. One thread uses it, and any other may set its deadline. */
#pragma once

#include "server/push/answer.h"
#include "server/push/batch.h"

/* Every user can read a command line. */
#define COURIER_URL_SYNTAX                                                                         \
	"a base URL that starts with http:// or https://, with any credentials in a file instead"

/* All but the URL may be NULL. The files are read for each request or connection, so they can be
 * replaced while dwell runs. */
struct push_address {
	const char *url;
	const char *auth_file, *tenant_file, *ca_file;
};

enum {
	COURIER_MAX_REQUESTS = 64 /* at a time */
};

struct courier_receipt {
	enum push_verdict verdict;
	long status; /* 0 if none came */
	uint64_t retry_after_ns;
	struct buffer remark; /* for the log, if there is anything to say; the caller clears it */
};

struct courier;

bool courier_is_url(const char *url);
/* Returns 0, or -errno with a sentence in @problem. */
int courier_check_files(const struct push_address *address, struct buffer *problem);
/* Logs a failure, and returns 0 or -errno. */
int courier_new(const struct protocol *protocol, const struct push_address *address,
		uint64_t timeout_ns, struct courier **out);
void courier_free(struct courier *courier);
DEFINE_CLEANUP(courier)

/* Makes @count requests side by side, and fills a receipt for each. */
void courier_send(struct courier *courier, const struct push_request *requests, size_t count,
		  struct courier_receipt *receipts);
/* Returns at @until_ns, or as soon as a deadline is set. */
void courier_sleep(struct courier *courier, uint64_t until_ns);

/* No request goes on past @deadline_ns. */
void courier_set_deadline(struct courier *courier, uint64_t deadline_ns);
bool courier_has_deadline(const struct courier *courier);
/* Returns UINT64_MAX without a deadline. */
uint64_t courier_time_left_ns(const struct courier *courier);
