#include "worker/jit/code_file.h"

#include <sys/param.h>
#include <unistd.h>

enum {
	BLOCK_BYTES = 64 << 10
};

struct cursor code_file_read(struct code_file *file, uint64_t offset, size_t size)
{
	struct buffer *block = &file->block;

	if (offset >= file->size_bytes)
		return (struct cursor){ 0 };
	size = MIN(size, file->size_bytes - offset);
	if (offset < file->block_offset || offset + size > file->block_offset + block->size) {
		size_t wanted = MAX(size, BLOCK_BYTES);

		block->size = 0;

		ssize_t got = pread(file->fd, buffer_extend(block, wanted), wanted, (off_t)offset);

		block->size = MAX(got, 0);
		file->block_offset = offset;
	}

	size_t skipped = offset - file->block_offset;

	return (struct cursor){ .at = (const uint8_t *)block->data + skipped,
				.left = MIN(size, block->size - skipped) };
}
