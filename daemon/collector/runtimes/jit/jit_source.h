/* Finds the file in which a process lists its generated code, and asks it for names. This is the
 * part of jit.c that blocks: a source belongs to the job while one is at work on it. */
#pragma once

#include "collector/runtimes/jit/code_log.h"
#include "collector/runtimes/jit/jit.h"

struct jit_source {
	const struct jit_runtime *runtime;
	struct reader *reader;
	struct spawner *spawner;
	pid_t pid;
	bool may_refresh;
	uint64_t began_unix_ns; /* 0 until it is known */

	/* Set for each job. */
	bool has_ended;
	uint64_t ended_unix_ns; /* 0 unless it has certainly ended */
	char *dump_path;        /* of the jitdump that it has mapped, or NULL */
	struct open_request dump;

	struct temp_dir tmp;     /* its descriptor is -1 until it is found */
	struct opened_file file; /* likewise; without the root */
	const struct code_format *format;
	bool is_doubted; /* there may be a better file */
	bool is_dump_broken;
	struct code_log log;
	bool keeps_frame_pointers, is_flag_settled;

	uint64_t attached_ns, refresh_after_ns;
	struct backoff refresh_retry;
	unsigned refresh_failures;
};

/* Whether @path is that of a jitdump of the process with this ID, or of any if that is 0. */
bool jit_source_is_dump_of(const char *path, pid_t own_pid);
/* Returns 0 or -errno. Without questions, it only opens the file. */
int jit_source_answer(struct jit_source *source, struct code_answers *answers);
