#include "server/render/caption.h"

#include <stdio.h>

#include "base/text.h"
#include "server/render/amount.h"
#include "server/render/layout.h"

/* The lengths of waits and calls are time that other samples hold already. */
static struct profile_sample add_up(const struct profile *profile)
{
	struct profile_sample sum = { 0 };
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	for (size_t i = 0; i < count; i++)
		if (!sample_traits_of(profile_get_labels(profile, samples[i].labels))->is_length) {
			sum.count += samples[i].count;
			sum.weight += samples[i].weight;
		}
	return sum;
}

static void add_weights(struct weight *total, const struct rendering *rendering, bool is_base)
{
	const struct profile *profile = is_base ? rendering->base : rendering->profile;
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	for (size_t i = 0; i < count; i++)
		weight_add(total, weight_of_sample(profile, &samples[i], is_base,
						   rendering_calls_type(rendering)));
}

struct weight caption_total(const struct rendering *rendering)
{
	struct weight total = { 0 };

	add_weights(&total, rendering, false);
	if (rendering->base)
		add_weights(&total, rendering, true);
	return total;
}

struct amount caption_change(const struct rendering *rendering, struct weight weight,
			     const char *unit)
{
	struct amount marked;

	snprintf(marked.text, sizeof(marked.text), "%s%.30s",
		 noise_explains(&rendering->noise, weight) ? NOISE_MARK : "",
		 amount_format_change(weight.value - weight.base, unit).text);
	return marked;
}

char *caption_weight(const struct rendering *rendering, struct weight weight, struct weight whole)
{
	const char *unit = rendering->type->unit;
	int64_t change = weight.value - weight.base;
	struct buffer text = { 0 };

	if (!rendering->base)
		return xasprintf("%s (%s)", amount_format(weight.value, unit).text,
				 amount_format_share(weight.value, whole.value).text);
	buffer_printf(&text, "%s → %s ", amount_format(weight.base, unit).text,
		      amount_format(weight.value, unit).text);
	if (!change)
		buffer_printf(&text, "(no change)");
	else if (!weight.base || !weight.value)
		buffer_printf(&text, weight.base ? "(gone)" : "(new)");
	else
		buffer_printf(&text, "(%s, %+.1f%%)", amount_format_change(change, unit).text,
			      100.0 * (double)change / (double)imaxabs(weight.base));
	if (noise_explains(&rendering->noise, weight))
		buffer_printf(&text, " " NOISE_MARK " sampling noise");
	return text.data;
}

char *caption_title(const struct rendering *rendering)
{
	const struct profile_type *type = rendering->type;
	struct profile_sample sum = add_up(rendering->profile);
	auto_buffer title = { 0 };

	buffer_printf(&title, "Total %s: ", type->is_probed ? type->weight_name : type->name);
	if (rendering->base) {
		struct weight total = caption_total(rendering);
		auto_free char *change = caption_weight(rendering, total, total);

		buffer_printf(&title, "%s", change);
	} else {
		buffer_printf(&title, "%s", amount_format(sum.weight, type->unit).text);
		if (type->count_name && sum.count > 1)
			buffer_printf(&title, " in %" PRId64 " %s", sum.count, type->count_name);
	}
	return text_make_printable(title.data);
}

char *caption_comments(const struct rendering *rendering, size_t width)
{
	struct buffer text = { 0 };
	size_t count;
	const uint32_t *comments = profile_get_comments(rendering->profile, &count);

	buffer_extend(&text, 0);
	for (size_t i = 0; i < count; i++)
		layout_wrap(&text, profile_get_string(rendering->profile, comments[i]), width);
	return text.data;
}
