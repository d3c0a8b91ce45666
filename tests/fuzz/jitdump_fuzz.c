/* A jitdump. */
#include "generated_code.h"

enum {
	LOAD,
	MOVE,
	LINES,
	CLOSE,
	UNWIND
};

/* A record is its type and size, a time, @words and then @text. */
static void put_record(struct buffer *seed, uint32_t type, const uint64_t *words, size_t count,
		       const char *text)
{
	const uint32_t prefix[4] = { type,
				     sizeof(prefix) + count * sizeof(*words) + strlen(text) + 1 };

	buffer_append(seed, prefix, sizeof(prefix));
	buffer_append(seed, words, count * sizeof(*words));
	buffer_append(seed, text, strlen(text) + 1);
}

void fuzz_seed(void)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };

	for (const char *const *name = sample_code_names; *name; name++) {
		auto_buffer seed = { 0 };

		buffer_append(&seed, header, sizeof(header));
		/* The first line's file is a word of text, and the second's is "the same". */
		put_record(&seed, LINES,
			   (uint64_t[]){ 0x1000, 2, 0x1000, 7, 0x736a2e6e69616d, 0x1010, 9 }, 7,
			   "\xff");
		put_record(&seed, UNWIND, (uint64_t[3]){ 0 }, 3, "");
		put_record(&seed, LOAD, (uint64_t[]){ 0, 0x1000, 0x1000, 0x40, 1 }, 5, *name);
		put_record(&seed, LOAD, (uint64_t[]){ 0, 0x2020, 0x2020, 0x40, 2 }, 5, "other");
		put_record(&seed, MOVE, (uint64_t[]){ 0, 0x2000, 0x1000, 0x2000, 0x40, 1 }, 6, "");
		fuzz_add_seed(&seed);
	}
}

void fuzz_run(struct cursor input)
{
	check_code_file(&jitdump_format, input);
}
