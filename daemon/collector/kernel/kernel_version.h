/* The upstream version behind a distribution's kernel, and whether dwell can run on it. */
#pragma once

#include <stdbool.h>

struct kernel_version {
	unsigned major, minor, patch;
};

/* Takes `uname -r`, `uname -v`, and Ubuntu's /proc/version_signature or "". */
struct kernel_version kernel_version_parse(const char *release, const char *version,
					   const char *signature);
bool kernel_version_is_supported(struct kernel_version version);
/* Whether bpf_probe_read_user() can lock the machine up, as it could until commit d319f344561d. */
bool kernel_version_can_lock_up(struct kernel_version version);
