/* What pushing reads. An input is a byte that chooses a file of unsent requests, a server's answer
 * or a service's name, and then that. */
#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "fuzz.h"
#include "server/push/answer.h"
#include "server/push/service_name.h"
#include "server/push/step.h"

enum {
	UNSENT,
	ANSWER,
	NAME,
	KINDS
};

/* Reading the file removes it, so it needs a real name. */
static char *unsent_path(void)
{
	return xasprintf("%s/dwell-fuzz-%d.unsent", g_get_tmp_dir(), getpid());
}

static void add_text(int kind, const char *text)
{
	auto_buffer seed = { 0 };

	buffer_printf(&seed, "%c%s", kind, text);
	fuzz_add_seed(&seed);
}

void fuzz_seed(void)
{
	auto_free char *path = unsent_path();
	step_list steps = { 0 };
	struct step *step = array_extend(&steps, 2);
	auto_buffer seed = { 0 };

	buffer_printf(&array_extend(&step->requests, 1)->body, "a request");
	buffer_printf(&seed, "%c", UNSENT);
	require(steps_save(&steps, path, 0) == 0 && buffer_read_file(&seed, path, SIZE_MAX) == 0);
	fuzz_add_seed(&seed);
	unlink(path);
	steps_clear(&steps);
	add_text(ANSWER, "\x0a\x06\x08\x02\x12\x02no");
	add_text(ANSWER, "Permanent error");
	add_text(NAME, "ecs-shop-12-web-0123456789abcdef0123");
	add_text(NAME, "a-01234567\\x2d0123\\x2d0123\\x2d0123\\x2d0123456789ab@1-2.scope");
}

static void check_unsent(struct cursor input)
{
	auto_free char *path = unsent_path();
	step_list steps = { 0 };

	require(g_file_set_contents_full(path, (const char *)input.at, (gssize)input.left, 0, 0600,
					 NULL));

	int r = steps_take(&steps, path, 0);

	require(r == 0 || (r == -EBADMSG && !steps.count));
	require(access(path, F_OK) < 0);
	steps_clear(&steps);
}

static void check_answer(struct cursor input)
{
	auto_buffer reply = { 0 };
	auto_buffer remark = { 0 };

	buffer_append(&reply, input.at, input.left);
	require(answer_judge(&protocol_otlp, 200, &reply, &remark) != PUSH_TRY_AGAIN);
	require(answer_judge(&protocol_otlp, 503, &reply, &remark) != PUSH_ACCEPTED);
}

static void check_name(struct cursor input)
{
	auto_free char *bytes = fuzz_text(input);
	/* A profile's strings are valid. */
	g_autofree char *name = g_utf8_make_valid(bytes, -1);
	auto_free char *lasting = service_name_make_lasting(name, "");

	require(g_utf8_validate(lasting, -1, NULL) && strlen(lasting) <= strlen(name));
}

void fuzz_run(struct cursor input)
{
	static void (*const checks[KINDS])(struct cursor input) = {
		[UNSENT] = check_unsent, [ANSWER] = check_answer, [NAME] = check_name
	};
	size_t kind = cursor_unsigned(&input, 1) % KINDS;

	checks[kind](input);
}
