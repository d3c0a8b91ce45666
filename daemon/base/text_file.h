/* Small files that people write. Each function returns 0 with a string that the caller frees, or
 * -errno with a sentence in @problem that names the file and quotes nothing of it. */
#pragma once

#include "base/buffer.h"

enum {
	TEXT_FILE_MAX_SECRET_BYTES = 4096
};

/* The text has no byte-order marks or no-break spaces, and its lines end in \n. @what is such as
 * "the idle rules". */
int text_file_read(const char *path, const char *what, size_t limit_bytes, char **text,
		   struct buffer *problem);
/* Reads a token or a password: one line that is fit for a header, without the space around it. */
int text_file_read_secret(const char *path, const char *what, char **secret,
			  struct buffer *problem);
