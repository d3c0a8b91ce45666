#include "server/render/amount.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct step {
	const char *name;
	double size, from; /* it serves amounts from @from on */
};

static const struct step times[] = {
	{ " ns", 1, 0 },
	{ " us", 1e3, 999.5 },
	{ " ms", 1e6, 999.5e3 },
	{ " s", 1e9, 999.5e6 },
	{ " min", 60e9, 999.5e9 },
	{ " h", 3600e9, 7200e9 },
	{ " d", 86400e9, 999.5 * 3600e9 },
	{ 0 },
};

static const struct step sizes[] = {
	{ " B", 1, 0 },
	{ " KiB", 0x1p10, 0x1p10 },
	{ " MiB", 0x1p20, 0x1p20 },
	{ " GiB", 0x1p30, 0x1p30 },
	{ " TiB", 0x1p40, 0x1p40 },
	{ " PiB", 0x1p50, 0x1p50 },
	{ 0 },
};

static const struct step counts[] = {
	{ "", 1, 0 }, { " M", 1e6, 1e6 }, { " G", 1e9, 999.5e6 }, { " T", 1e12, 999.5e9 }, { 0 },
};

static const struct step exact[] = { { "", 1, 0 }, { 0 } };

static const struct unit {
	const char *name, *suffix;
	const struct step *steps;
	double size;
} units[] = {
	{ "nanoseconds", "ns", times, 1 },    { "microseconds", "us", times, 1e3 },
	{ "milliseconds", "ms", times, 1e6 }, { "seconds", "s", times, 1e9 },
	{ "bytes", "bytes", sizes, 1 },       { "kilobytes", "kib", sizes, 0x1p10 },
	{ "count", "count", exact, 1 },       { NULL, "count", counts, 1 }, /* any other */
};

static const struct unit *find_unit(const char *name)
{
	const struct unit *unit = units;

	while (unit->name && strcmp(unit->name, name) != 0)
		unit++;
	return unit;
}

static struct amount format(int64_t value, const char *unit_name, const char *plus)
{
	const struct unit *unit = find_unit(unit_name);
	const struct step *step = unit->steps;
	double size = fabs((double)value) * unit->size;
	struct amount amount = { "0" };

	while (step[1].name && size >= step[1].from)
		step++;
	size /= step->size;

	int decimals = step == unit->steps ? 0 : (size < 99.95) + (size < 9.995);

	if (value)
		snprintf(amount.text, sizeof(amount.text), "%s%.*f%s", value < 0 ? "-" : plus,
			 decimals, size, step->name);
	return amount;
}

struct amount amount_format(int64_t value, const char *unit)
{
	return format(value, unit, "");
}

struct amount amount_format_change(int64_t change, const char *unit)
{
	return format(change, unit, "+");
}

struct amount amount_format_share(int64_t part, int64_t whole)
{
	if (!part || !whole)
		return (struct amount){ "0%" };
	if (part == whole)
		return (struct amount){ "100%" };

	double percent = 100.0 * (double)part / (double)whole;
	struct amount amount = { "<0.1%" };

	if (percent > 99.9 && percent < 100)
		percent = 99.9;
	if (fabs(percent) >= 0.05)
		snprintf(amount.text, sizeof(amount.text), "%.1f%%", percent);
	return amount;
}

const char *amount_unit_suffix(const char *unit)
{
	return find_unit(unit)->suffix;
}
