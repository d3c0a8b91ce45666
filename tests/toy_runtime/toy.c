/* The worker's and the collector's parts of the toy runtime. */
#include <stdio.h>

#include "collector/runtimes/runtime.h"
#include "toy.skel.h"
#include "worker/runtimes/recognize.h"

static void toy_add_frame(struct reading *reading, __u64 number);
#define toy_stack_word reading_stack_word
#include "toy_step.h"

static void toy_add_frame(struct reading *reading, __u64 number)
{
	reading_add_frame(reading, frame_of_runtime(RUNTIME_TOY, number));
}

bool python_recognize(const struct elf_file *file, uint64_t words[RUNTIME_BUILD_WORDS])
{
	GElf_Shdr header;

	if (!elf_file_find_section(file, ".toy", &header))
		return false;
	words[0] = TOY_FRAME_BYTES;
	return true;
}

static bool is_usual_file(const char *name)
{
	return strcmp(name, "toy_jit") == 0;
}

static int describe_process(const struct runtime_build *build, const struct mapping *mapping,
			    struct runtime_words *words)
{
	(void)mapping;
	*words = (struct runtime_words){ 1, { build->words[0] } };
	return 0;
}

static bool owns_code(const struct runtime_words *words, const struct mapping *mapping)
{
	(void)words;
	return !mapping->origin;
}

static enum walk_end step(struct reading *reading)
{
	return toy_step(reading, &reading->result.walk, reading->request->process.words[0]);
}

/* A frame's name is its number, so there is nothing to keep. */
static void *new_names(const struct runtimes *runtimes)
{
	(void)runtimes;
	return NULL;
}

static bool are_names_filling(const void *names)
{
	return names;
}

static const struct object_line *find_name(const void *names, uint64_t frame)
{
	static char name[32];
	static const struct object_line line = { name, name, "", 0, 0 };

	(void)names;
	snprintf(name, sizeof(name), "%s_%u", frame & TOY_IN_KERNEL ? "kernel" : "reader",
		 (unsigned)(frame % TOY_IN_KERNEL));
	return &line;
}

const struct runtime python_runtime = {
	.frame_type = "toy",
	.module = "[toy]",
	.kind = FRAME_INTERPRETED,
	.unnamed = "[toy]",

	.id = RUNTIME_TOY,
	.rule_subject = "python", /* the built-in rules use it */
	.program = toy_bpf__elf_bytes,
	.is_usual_file = is_usual_file,
	.describe_process = describe_process,
	.owns_code = owns_code,
	.step = step,
	.new_names = new_names,
	.free_names = free,
	.find_name = find_name,
	.are_names_filling = are_names_filling,
	.forget_names = free,
};
