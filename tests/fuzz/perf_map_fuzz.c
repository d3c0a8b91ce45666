/* A perf map. */
#include "generated_code.h"

void fuzz_seed(void)
{
	auto_buffer seed = { 0 };

	for (int i = 0; sample_code_names[i]; i++) {
		buffer_printf(&seed, i % 2 ? "%x %x %s\n" : "%#x\t%#x %s\r\n", 0x1000 + i * 0x30,
			      0x40, sample_code_names[i]);
		fuzz_add_seed(&seed);
	}
	buffer_printf(&seed, "1 1 %*s\n2 2 after\n", CODE_MAX_TEXT_BYTES - 8, "long");
	fuzz_add_seed(&seed);
}

void fuzz_run(struct cursor input)
{
	check_code_file(&perf_map_format, input);
}
