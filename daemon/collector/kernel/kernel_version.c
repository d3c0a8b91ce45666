#include "collector/kernel/kernel_version.h"

#include <stdlib.h>
#include <string.h>

static struct kernel_version parse_numbers(const char *text)
{
	unsigned numbers[3] = { 0 };

	for (int i = 0; i < 3; i++) {
		char *end;

		numbers[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return (struct kernel_version){ numbers[0], numbers[1], numbers[2] };
}

struct kernel_version kernel_version_parse(const char *release, const char *version,
					   const char *signature)
{
	static const char marker[] = " Debian ";
	const char *debian = strstr(version, marker), *ubuntu = strrchr(signature, ' ');
	struct kernel_version named = parse_numbers(release);

	/* Both keep the last number of their releases at 0. */
	struct kernel_version real =
		parse_numbers(debian ? debian + strlen(marker) : ubuntu ?: release);

	return real.major == named.major && real.minor == named.minor ? real : named;
}

bool kernel_version_is_supported(struct kernel_version version)
{
	return version.major > 6 || (version.major == 6 && version.minor >= 1);
}

bool kernel_version_can_lock_up(struct kernel_version version)
{
	return version.major == 6 &&
	       ((version.minor == 1 && version.patch <= 35) || version.minor == 2 ||
		(version.minor == 3 && version.patch <= 9));
}
