#include "server/query/moment.h"

#include <glib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

#define NS_PER_DAY (86400 * NS_PER_S)
#define MAX_DURATION_NS (36500 * NS_PER_DAY)
#define NS_PER_HOUR (3600 * NS_PER_S)
/* Smaller numbers have no more digits than 20300131. */
#define MIN_BARE_UNIX_SECONDS 100000000

/* A '+' that was not escaped in a URL arrives as a space. */
static const char date_pattern[] =
	"^(\\d{4}-\\d\\d-\\d\\d)[T ](\\d\\d:\\d\\d)(:\\d\\d)?(?:[.,](\\d+))?"
	"(?: ?(?:Z|UTC)| ?([-+ ])(\\d\\d(?::?\\d\\d)?))$";

enum date_group {
	DATE = 1,
	MINUTE,
	SECOND,
	FRACTION,
	SIGN,
	OFFSET
};

static const struct unit {
	const char *names; /* each between spaces */
	uint64_t ns;
} units[] = {
	{ " ns nsec nanosecond nanoseconds ", 1 },
	{ " us µs μs usec microsecond microseconds ", NS_PER_US },
	{ " ms msec millisecond milliseconds ", NS_PER_MS },
	{ " s sec secs second seconds ", NS_PER_S },
	{ " m min mins minute minutes ", 60 * NS_PER_S },
	{ " h hr hrs hour hours ", NS_PER_HOUR },
	{ " d day days ", NS_PER_DAY },
	{ " w wk week weeks ", 7 * NS_PER_DAY },
};

static uint64_t find_unit_ns(const char *name, size_t length)
{
	auto_free char *word = xasprintf(" %.*s ", (int)length, name);

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (strcasestr(units[i].names, word))
			return units[i].ns;
	return 0;
}

/* Moves *@at past a decimal number and gives it in billionths. A double could not hold a date. */
static bool read_decimal(const char **at, unsigned __int128 *billionths)
{
	const char *start = *at;

	for (*billionths = 0;
	     g_ascii_isdigit(**at) && *billionths < UINT64_MAX * (__int128)NS_PER_S; ++*at)
		*billionths = *billionths * 10 + (**at - '0') * NS_PER_S;
	if (**at == '.' && g_ascii_isdigit((*at)[1]))
		for (uint64_t place = NS_PER_S / 10; g_ascii_isdigit(*++*at); place /= 10)
			*billionths += (**at - '0') * place;
	return *at > start && !g_ascii_isdigit(**at);
}

bool moment_parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *duration_ns)
{
	unsigned __int128 total_ns = 0, number;
	const char *at = text;
	bool has_capital_m = false, has_clock_unit = false;

	do {
		bool is_first = at == text;

		if (!read_decimal(&at, &number))
			return false;
		at += strspn(at, " ");

		size_t length = strcspn(at, " .0123456789");
		uint64_t unit_ns = find_unit_ns(at, length);

		if (is_first && !*at)
			unit_ns = number ? bare_unit_ns : 1;
		if (!unit_ns || number / NS_PER_S > MAX_DURATION_NS / unit_ns)
			return false;
		total_ns += number * unit_ns / NS_PER_S;
		has_capital_m |= length == 1 && *at == 'M';
		has_clock_unit |= unit_ns == NS_PER_HOUR || unit_ns == NS_PER_S;
		at += length;
		at += strspn(at, " ");
	} while (*at);
	/* To systemd and Grafana, M is months. */
	if (total_ns > MAX_DURATION_NS || (has_capital_m && !has_clock_unit))
		return false;
	*duration_ns = (uint64_t)total_ns;
	return true;
}

/* Gives the whole seconds, and the fraction in billionths. */
static bool parse_date(const char *text, int64_t *seconds, unsigned __int128 *fraction)
{
	g_autoptr(GRegex) regex = g_regex_new(
		date_pattern, G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	const char *parts[OFFSET + 1] = { "", "", "", "", "", "", "" };

	if (!g_regex_match(regex, text, 0, &match))
		return false;

	g_auto(GStrv) groups = g_match_info_fetch_all(match);

	for (size_t i = 0; groups[i]; i++)
		parts[i] = groups[i];

	auto_free char *plain = xasprintf(
		"%sT%s%s%c%s", parts[DATE], parts[MINUTE], *parts[SECOND] ? parts[SECOND] : ":00",
		*parts[SIGN] == '-' ? '-' : '+', *parts[OFFSET] ? parts[OFFSET] : "00");
	auto_free char *decimal = xasprintf("0.%s0", parts[FRACTION]);
	g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(plain, NULL);

	if (!date || (*parts[FRACTION] && !*parts[SECOND]))
		return false;
	*seconds = g_date_time_to_unix(date);
	return read_decimal(&(const char *){ decimal }, fraction);
}

static bool matches(const char *pattern, const char *text)
{
	return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

/* Whether the number @text may as well be 0312, 20300131 or 2030013123. The last is also a Unix
 * time, which counts once it is near. */
static bool is_ambiguous(const char *text, unsigned __int128 unix_ns, uint64_t now_unix_ns)
{
	if (matches("^0(\\.0+)?$", text))
		return false;
	if (*text == '0' || unix_ns / NS_PER_S < MIN_BARE_UNIX_SECONDS)
		return true;
	return unix_ns > now_unix_ns + NS_PER_DAY &&
	       matches("^2\\d(\\d\\d)?(0[1-9]|1[0-2])([0-2]\\d|3[01])[0-2]\\d([0-5]\\d)?$", text);
}

bool moment_parse(const char *text, uint64_t now_unix_ns, uint64_t *unix_ns)
{
	const char *after_now = text + (g_str_has_prefix(text, "now") ? strlen("now") : 0);
	const char *end = text + (*text == '@');
	unsigned __int128 parsed_ns;
	uint64_t ago_ns = 0;
	int64_t seconds = 0;

	if (*after_now == '-' || (after_now > text && !*after_now)) {
		if (*after_now && !moment_parse_duration(after_now + 1, 0, &ago_ns))
			return false;
		parsed_ns = now_unix_ns - MIN(ago_ns, now_unix_ns);
	} else if (!read_decimal(&end, &parsed_ns) || *end) {
		if (!parse_date(text, &seconds, &parsed_ns) || seconds < 0)
			return false;
		parsed_ns += (unsigned __int128)seconds * NS_PER_S;
	} else if (*text != '@' && is_ambiguous(text, parsed_ns, now_unix_ns)) {
		return false;
	}
	if (parsed_ns / NS_PER_S >= MOMENT_MAX_UNIX_SECONDS)
		return false;
	*unix_ns = (uint64_t)parsed_ns ?: 1;
	return true;
}

const char *moment_explain(const char *text)
{
	static const char *const explanations[][2] = {
		{ "\\d *M(?![a-zA-Z])", "M could be minutes or months, so write minutes as m" },
		{ "^1\\d{12}(\\d{3}){0,2}$", "Unix time is counted in seconds here" },
		{ "^\\d+(\\.\\d+)?$", "that number could be a time of day, a date or Unix "
				      "seconds, which an @ before it would choose" },
		{ "^\\d\\d?([-/.])\\d\\d?\\1\\d\\d", "either the day or the month could be first" },
	};

	for (size_t i = 0; i < COUNT_OF(explanations); i++)
		if (matches(explanations[i][0], text))
			return explanations[i][1];
	return NULL;
}

void moment_print(struct buffer *text, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	char date[32];
	struct tm parts;

	strftime(date, sizeof(date), "%FT%T", gmtime_r(&seconds, &parts));
	buffer_printf(text, "%s.%06uZ", date, (unsigned)(unix_ns % NS_PER_S / NS_PER_US));
}
