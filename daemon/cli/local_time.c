#include "cli/local_time.h"

#include <glib.h>
#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/problem.h"
#include "server/query/moment.h"

enum {
	HOUR_S = 3600,
	DAY_S = 24 * HOUR_S,
	/* "23:50" to "00:10" passes midnight, but "10:15" to "10:00" is a slip. */
	MAX_OVERNIGHT_S = 12 * HOUR_S,
	TM_FIRST_YEAR = 1900,
};

#define MONTH                                                                                      \
	"(?<month_name> jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"        \
	"  |sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)? )"
#define YEAR "(,?\\s+ (?<year>\\d{4}))?"
#define NAMED_DAY "(?<named_day>today|yesterday)"

/* It is matched against lower case. date(1) and git put the year after the time. */
static const char pattern[] =
	"^((?<weekday>sun|mon|tue|wed|thu|fri|sat) [a-z]* ,?\\s+)?"
	"( (?<year>\\d{4}) [-/.] (?<month>\\d\\d?) [-/.] (?<day>\\d\\d?) (?!\\d)"
	"| " MONTH "\\s+ (?<day>\\d\\d?) (?![\\d:])" YEAR "| (?<day>\\d\\d?) \\s+" MONTH YEAR
	"| " NAMED_DAY ")?"
	"( (^ | t | ,?\\s+ (at\\s+)?)"
	"  ( (?<named_hour>noon|midnight)"
	"  | (?<hour>\\d\\d?) (?= : | \\s*[ap]m)"
	"    (:(?<minute>\\d\\d) (:(?<second>\\d\\d) ([.,](?<fraction>\\d+))?)?)?"
	"    (\\s* (?<half>[ap]m))? )" YEAR
	"  (\\s* \\(? (?<zone> [-+]\\d\\d(:?\\d\\d)? | z | (?!today)[a-z]{3,5}) \\)?)?" YEAR
	"  (\\s+" NAMED_DAY ")? )?"
	"\\.?$";

/* What a clock on a wall shows. It becomes a point in time only with a zone. */
struct wall_time {
	time_t day;        /* its start, as if the zone were UTC */
	int second_of_day; /* 0 without a clock */
	uint64_t fraction_ns;
	bool has_day, has_clock, has_offset;
	long offset_s;
	char abbreviation[8]; /* of the local zone, such as "cest", or "" */
};

static bool has(const GMatchInfo *match, const char *name)
{
	auto_free char *text = g_match_info_fetch_named(match, name);

	return text && *text;
}

static bool is(const GMatchInfo *match, const char *name, const char *word)
{
	auto_free char *text = g_match_info_fetch_named(match, name);

	return g_strcmp0(text, word) == 0;
}

/* Returns 0 for a group that did not match. */
static int number_of(const GMatchInfo *match, const char *name)
{
	auto_free char *text = g_match_info_fetch_named(match, name);

	return (int)strtol(text ?: "", NULL, 10);
}

/* Returns the place of a group's first three letters in @names, counting from 0. */
static int index_of(const GMatchInfo *match, const char *name, const char *names)
{
	auto_free char *text = g_match_info_fetch_named(match, name);

	text[3] = '\0';
	return (int)(strstr(names, text) - names) / 4;
}

static long local_offset_s(time_t instant)
{
	struct tm parts = { 0 };

	localtime_r(&instant, &parts);
	return parts.tm_gmtoff;
}

/* Returns what the clock of @wall's zone shows at @instant, as if that zone were UTC. */
static time_t shown_at(const struct wall_time *wall, time_t instant)
{
	return instant + (wall->has_offset ? wall->offset_s : local_offset_s(instant));
}

static time_t day_of(time_t shown)
{
	return shown - shown % DAY_S;
}

static int read_zone(const GMatchInfo *match, struct wall_time *wall, struct buffer *why)
{
	auto_free char *zone = g_match_info_fetch_named(match, "zone");

	if (!zone || !*zone)
		return 0;
	if (g_strv_contains((const char *[]){ "z", "utc", "gmt", NULL }, zone)) {
		wall->has_offset = true;
		return 0;
	}
	if (g_ascii_isalpha(*zone)) {
		g_strlcpy(wall->abbreviation, zone, sizeof(wall->abbreviation));
		return 0;
	}

	g_autoptr(GTimeZone) fixed = g_time_zone_new_identifier(zone);

	if (!fixed)
		return refuse(why, "there is no offset %s; give one such as +01:00", zone);
	wall->has_offset = true;
	wall->offset_s = g_time_zone_get_offset(fixed, 0);
	return 0;
}

static int read_clock(const GMatchInfo *match, struct wall_time *wall, struct buffer *why)
{
	int hour = is(match, "named_hour", "noon") ? 12 : number_of(match, "hour");
	int minute = number_of(match, "minute"), second = number_of(match, "second");
	auto_free char *digits = g_match_info_fetch_named(match, "fraction");
	auto_free char *fraction = xasprintf("0.%.9s0", digits ?: "");
	bool has_half = has(match, "half");

	if (hour > 23 || minute > 59 || second > 59 || (has_half && (hour < 1 || hour > 12)))
		return refuse(why, "no clock shows that; give a time from 00:00 to 23:59:59");
	if (has_half)
		hour = hour % 12 + (is(match, "half", "pm") ? 12 : 0);
	wall->has_clock = has(match, "hour") || has(match, "named_hour");
	wall->second_of_day = hour * HOUR_S + minute * 60 + second;
	wall->fraction_ns = llround(g_ascii_strtod(fraction, NULL) * NS_PER_S);
	return 0;
}

/* A date without a year is the latest one that has begun. */
static int read_date(const GMatchInfo *match, time_t today, struct wall_time *wall,
		     struct buffer *why)
{
	int month = number_of(match, "month") - 1, day = number_of(match, "day");
	struct tm date;

	if (has(match, "month_name"))
		month = index_of(match, "month_name",
				 "jan feb mar apr may jun jul aug sep oct nov dec");
	gmtime_r(&today, &date);
	if (has(match, "year"))
		date.tm_year = number_of(match, "year") - TM_FIRST_YEAR;
	else if (month > date.tm_mon || (month == date.tm_mon && day > date.tm_mday))
		date.tm_year--;
	date.tm_mon = month;
	date.tm_mday = day;
	wall->day = timegm(&date);
	if (date.tm_mon != month || date.tm_mday != day)
		return refuse(why, "there is no such day; give the year, the month and the day, "
				   "as in 2030-01-31");
	if (has(match, "weekday") &&
	    index_of(match, "weekday", "sun mon tue wed thu fri sat") != date.tm_wday)
		return refuse(why, "that date is another day of the week; give the date alone");
	return 0;
}

static int read_day(const GMatchInfo *match, time_t now, struct wall_time *wall, struct buffer *why)
{
	time_t shown = shown_at(wall, now), today = day_of(shown);

	wall->has_day = has(match, "day") || has(match, "named_day");
	if (has(match, "day"))
		return has(match, "named_day") ? -ENOMSG : read_date(match, today, wall, why);
	if (has(match, "weekday") || has(match, "year") || (!wall->has_day && !wall->has_clock))
		return -ENOMSG;
	wall->day = today;
	if (wall->has_day ? is(match, "named_day", "yesterday")
			  : today + wall->second_of_day > shown)
		wall->day -= DAY_S;
	return 0;
}

static int read_wall_time(const char *text, time_t now, struct wall_time *wall, struct buffer *why)
{
	g_autoptr(GRegex) regex = g_regex_new(
		pattern, G_REGEX_EXTENDED | G_REGEX_DUPNAMES | G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY,
		0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	auto_free char *lower = g_ascii_strdown(text, -1);

	*wall = (struct wall_time){ 0 };
	if (!g_regex_match(regex, lower, 0, &match))
		return -ENOMSG;
	if (read_zone(match, wall, why) < 0 || read_clock(match, wall, why) < 0)
		return -EINVAL;
	return read_day(match, now, wall, why);
}

/* Whether the local clock shows @wall at @instant. */
static bool is_shown_at(const struct wall_time *wall, time_t instant)
{
	struct tm parts = { 0 };

	localtime_r(&instant, &parts);
	return instant + parts.tm_gmtoff == wall->day + wall->second_of_day &&
	       (!*wall->abbreviation || g_ascii_strcasecmp(wall->abbreviation, parts.tm_zone) == 0);
}

static void print_offset(struct buffer *text, long offset_s)
{
	buffer_printf(text, "%c%02ld:%02ld", offset_s < 0 ? '-' : '+', labs(offset_s) / HOUR_S,
		      labs(offset_s) % HOUR_S / 60);
}

/* The zone's offsets a day before and a day after give the two instants that it can be. */
static int find_instant(const struct wall_time *wall, time_t *instant, struct buffer *why)
{
	time_t shown = wall->day + wall->second_of_day;

	if (wall->has_offset) {
		*instant = shown - wall->offset_s;
		return 0;
	}

	long before_s = local_offset_s(shown - DAY_S), after_s = local_offset_s(shown + DAY_S);
	bool is_before = is_shown_at(wall, shown - before_s);
	bool is_after = after_s != before_s && is_shown_at(wall, shown - after_s);

	*instant = shown - (is_after && !is_before ? after_s : before_s);
	/* A day has one start, even where the clocks change at midnight. */
	if (is_before != is_after || !wall->has_clock)
		return 0;
	if (*wall->abbreviation)
		return refuse(why, "that is not the local zone at that time; give an offset such "
				   "as +01:00, or UTC");
	buffer_printf(why, "the local clocks %s that time when they change; add the offset, ",
		      is_before ? "repeat" : "skip");
	print_offset(why, before_s);
	buffer_printf(why, " or ");
	print_offset(why, after_s);
	return -EINVAL;
}

/* Chooses the day of a range's @end, which is the latest that has passed until now. */
static int follow_start(struct wall_time *end, const char *start, time_t now, struct buffer *why)
{
	struct wall_time wall = { 0 };
	auto_buffer ignored = { 0 };
	uint64_t start_ns;

	if (!moment_parse(start, now * NS_PER_S, &start_ns) &&
	    local_time_parse(start, NULL, now * NS_PER_S, &start_ns, &ignored) < 0)
		return 0;

	time_t shown = shown_at(end, (time_t)(start_ns / NS_PER_S));
	time_t day = day_of(shown), behind_s = shown - (day + end->second_of_day);

	/* "18:00" to "09:00" is a long night, if that morning has come. */
	if (behind_s >= DAY_S - MAX_OVERNIGHT_S || (behind_s > 0 && end->day > day))
		day += DAY_S;
	if (end->day > day && (read_wall_time(start, now, &wall, &ignored) < 0 || !wall.has_clock))
		return refuse(why, "it comes more than once after the range's start; add its day, "
				   "such as today or 2030-01-31");
	end->day = day;
	return 0;
}

int local_time_parse(const char *text, const char *start, uint64_t now_unix_ns, uint64_t *unix_ns,
		     struct buffer *why)
{
	time_t now = (time_t)(now_unix_ns / NS_PER_S), instant = 0;
	struct wall_time wall;

	tzset();

	int r = read_wall_time(text, now, &wall, why);

	if (r == 0 && start && !wall.has_day)
		r = follow_start(&wall, start, now, why);
	if (r == 0)
		r = find_instant(&wall, &instant, why);
	if (r < 0)
		return r;
	if (wall.day < 0 || instant >= MOMENT_MAX_UNIX_SECONDS)
		return refuse(why, "give a time from 1970 to 2261");
	*unix_ns = instant < 0 ? 0 : instant * NS_PER_S + wall.fraction_ns;
	return 0;
}
