#include "worker/runtimes/recognize.h"

static bool (*const recognizers[RUNTIME_IDS])(const struct elf_file *file, uint64_t *words) = {
#define RECOGNIZER(name) [RUNTIME_##name] = name##_recognize,
	READ_RUNTIMES(RECOGNIZER)
};

void recognize_runtime(const struct elf_file *file, struct runtime_build *build)
{
	for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIME_IDS; id++) {
		if (recognizers[id](file, build->words)) {
			build->runtime = id;
			return;
		}
	}
}
