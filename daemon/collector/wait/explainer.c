#include "collector/wait/explainer.h"

#include <errno.h>
#include <glib.h>
#include <xxhash.h>

#include "base/embed.h"
#include "base/map.h"
#include "base/text.h"
#include "base/text_file.h"
#include "collector/wait/rules.h"

EMBED_TEXT(default_reason_rules, "daemon/collector/wait/reasons.rules");
EMBED_TEXT(default_idle_rules, "daemon/collector/wait/idle.rules");

enum {
	MAX_REMEMBERED_SITES = 1 << 15
};

enum verdict {
	VERDICT_IDLE,
	VERDICT_BUSY,
	VERDICT_CONTENDED
};

static const char *const verdicts[] = { "idle", "busy", "contended", NULL };

struct explainer {
	rule_list reasons, idleness;
	struct site site;
	/* By a hash of all that rules see, since trying them costs far more than that. */
	struct map remembered;
};

static int read_rules(rule_list *rules, const char *path, struct buffer *problem)
{
	auto_free char *bytes = NULL;
	auto_buffer fault = { 0 };
	int r = text_file_read(path, "the idle rules", RULES_MAX_BYTES, &bytes, problem);

	if (r < 0)
		return r;

	auto_free char *text = text_make_valid(bytes);

	r = rules_parse(rules, text, verdicts, &fault);
	if (r < 0)
		buffer_printf(problem, "%s:%s", path, fault.data);
	return r;
}

int explainer_new(const char *rules_path, struct explainer **out, struct buffer *problem)
{
	scoped(explainer) *explainer = xcalloc(1, sizeof(*explainer));
	int r = rules_path ? read_rules(&explainer->idleness, rules_path, problem) : 0;

	explainer->remembered = MAP_OF(uint64_t, struct explanation);
	if (r == 0)
		r = rules_parse(&explainer->idleness, default_idle_rules, verdicts, problem);
	if (r == 0)
		r = rules_parse(&explainer->reasons, default_reason_rules, label_reason_names,
				problem);
	if (r == 0)
		*out = take_ptr(explainer);
	return r;
}

void explainer_free(struct explainer *explainer)
{
	if (!explainer)
		return;
	rules_clear(&explainer->reasons);
	rules_clear(&explainer->idleness);
	site_clear(&explainer->site);
	map_clear(&explainer->remembered);
	free(explainer);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return XXH3_64bits_withSeed(text, strlen(text) + 1, hash);
}

static uint64_t hash_site(const struct site *site)
{
	uint64_t hash =
		hash_text((uint64_t)site->facts.syscall << 32 | site->facts.flags, site->depth);

	hash = hash_text(hash, site->caller);
	for (int key = 0; key < LABEL_COUNT; key++)
		hash = hash_text(hash, site->labels[key]);
	array_foreach(frame, &site->frames)
		hash = hash_text(hash_text(hash, frame->name), frame->script ?: frame->module);
	return hash;
}

static struct explanation judge(const struct explainer *explainer, struct site *site)
{
	int reason = rules_judge(&explainer->reasons, site, RULES_ANY_VERDICT);

	reason = reason < 0 ? REASON_OTHER : reason;
	site->labels[LABEL_REASON] = label_reason_names[reason];

	/* These can befall a thread anywhere, also inside the code of a lock. */
	bool is_imposed =
		reason == REASON_DISK || reason == REASON_MEMORY || reason == REASON_STOPPED;

	if (rules_judge(&explainer->idleness, site, VERDICT_CONTENDED) >= 0)
		return (struct explanation){ is_imposed ? reason : REASON_LOCK, false };

	int verdict = rules_judge(&explainer->idleness, site, RULES_ANY_VERDICT);

	return (struct explanation){ reason, verdict == VERDICT_IDLE };
}

struct explanation explainer_explain(struct explainer *explainer, const struct profile *profile,
				     uint32_t stack, const struct label_set *labels,
				     struct wait_facts facts)
{
	bool is_new;

	if (explainer->remembered.count >= MAX_REMEMBERED_SITES)
		map_clear(&explainer->remembered);
	site_read(&explainer->site, profile, stack, labels, facts);

	uint64_t hash = hash_site(&explainer->site);
	struct explanation *explanation = map_put(&explainer->remembered, &hash, &is_new);

	if (is_new)
		*explanation = judge(explainer, &explainer->site);
	return *explanation;
}
