#include "worker/identity.h"

#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

enum {
	SAMPLE_BYTES = 4096,
	SAMPLE_COUNT = 64,
	BLOCK_BYTES = 64 << 10,
	/* Larger files are sampled. A build ID already vouches for the code. */
	WHOLE_WITH_ID_BYTES = 1 << 20,
	WHOLE_WITHOUT_ID_BYTES = 256 << 20,
};

static uint64_t hash_range(const struct elf_file *file, uint64_t offset, size_t size, uint64_t seed)
{
	char block[BLOCK_BYTES];

	return XXH3_64bits_withSeed(block, elf_file_read(file, offset, block, size), seed);
}

/* The headers are at the two ends, so this changes with nearly any change. */
static uint64_t hash_outline(const struct elf_file *file, const char *build_id)
{
	uint64_t hash = XXH3_64bits_withSeed(build_id, strlen(build_id), file->size);

	hash = hash_range(file, 0, SAMPLE_BYTES, hash);
	if (file->size > SAMPLE_BYTES)
		hash = hash_range(file, file->size - SAMPLE_BYTES, SAMPLE_BYTES, hash);
	return hash;
}

static bool is_hashed_whole(const struct elf_file *file, const char *build_id)
{
	return file->size <= (build_id[0] ? WHOLE_WITH_ID_BYTES : WHOLE_WITHOUT_ID_BYTES);
}

static uint64_t hash_body(const struct elf_file *file, const char *build_id)
{
	bool is_whole = is_hashed_whole(file, build_id);
	uint64_t step = is_whole ? BLOCK_BYTES : file->size / SAMPLE_COUNT;
	uint64_t hash = 0;

	for (uint64_t offset = 0; offset < file->size; offset += step)
		hash = hash_range(file, offset, is_whole ? BLOCK_BYTES : SAMPLE_BYTES, hash);
	return hash;
}

static uint64_t hash_inode(const struct elf_file *file)
{
	struct stat status = { 0 };

	fstat(file->fd, &status);

	uint64_t facts[] = { status.st_dev, status.st_ino, status.st_ctim.tv_sec,
			     status.st_ctim.tv_nsec };

	return XXH3_64bits(facts, sizeof(facts));
}

/* The section holds a file name, padding to four bytes and a CRC. */
static void read_debug_link(const struct elf_file *file, struct object_info *info)
{
	Elf_Data *data = elf_file_section_data(file, ".gnu_debuglink");

	if (!data)
		return;

	size_t length = strnlen(data->d_buf, data->d_size);
	size_t crc_at = (length + 4) & ~(size_t)3;

	if (length >= sizeof(info->debug_link) || crc_at + sizeof(uint32_t) > data->d_size ||
	    memchr(data->d_buf, '/', length))
		return;
	memcpy(info->debug_link, data->d_buf, length);
	memcpy(&info->debug_link_crc, (char *)data->d_buf + crc_at, sizeof(uint32_t));
}

void identity_read(const struct elf_file *file, struct object_info *info)
{
	memset(info, 0, sizeof(*info));
	info->inode_stamp = hash_inode(file);
	elf_file_build_id(file, info->build_id);
	info->fingerprint[0] = hash_outline(file, info->build_id);
	info->fingerprint[1] = hash_body(file, info->build_id);
	info->is_sampled = !is_hashed_whole(file, info->build_id);
	read_debug_link(file, info);
}

bool identity_matches(const struct elf_file *file, const struct object_info *info)
{
	char build_id[BUILD_ID_SIZE];

	elf_file_build_id(file, build_id);
	return hash_outline(file, build_id) == info->fingerprint[0] &&
	       (hash_inode(file) == info->inode_stamp ||
		hash_body(file, build_id) == info->fingerprint[1]);
}
