#include "server/store/raw_file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/map.h"

/* Its lowest bit is set if checksums take the bytes as big-endian words. */
#define LOG_MAGIC 0x377f0682

/* The numbers in both of these are big-endian. */
struct log_header {
	uint32_t magic, version, page_bytes, sequence;
	uint32_t salt[2], checksum[2];
};

struct frame {
	uint32_t page_number;
	uint32_t page_count; /* of the database, in the frame that ends a transaction; else 0 */
	uint32_t salt[2];    /* the header's, unless the frame is left from an earlier log */
	uint32_t checksum[2];
	uint8_t page[RAW_PAGE_BYTES];
};

struct raw_file {
	int fd, log_fd;
	bool skips_io_errors, has_damaged_log;
	uint32_t page_count;
	struct map log_offsets; /* by page number */
};

static int read_at(const struct raw_file *file, int fd, void *bytes, size_t size, off_t offset)
{
	memset(bytes, 0, size);
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)bytes + done, size - done, offset + (off_t)done);

		if (got == 0 || (got < 0 && errno == EIO && file->skips_io_errors))
			break;
		if (got < 0)
			return -errno;
		done += got;
	}
	return 0;
}

static void add_to_checksum(uint32_t sum[2], const void *bytes, size_t size, bool is_big_endian)
{
	const uint32_t *words = bytes;

	for (size_t i = 0; i < size / sizeof(*words); i++)
		sum[i % 2] +=
			(is_big_endian ? be32toh(words[i]) : le32toh(words[i])) + sum[1 - i % 2];
}

static bool is_checksum(const uint32_t stored[2], const uint32_t sum[2])
{
	return be32toh(stored[0]) == sum[0] && be32toh(stored[1]) == sum[1];
}

static bool is_header_sound(const struct log_header *header)
{
	uint32_t sum[2] = { 0 };

	add_to_checksum(sum, header, offsetof(struct log_header, checksum),
			be32toh(header->magic) & 1);
	return (be32toh(header->magic) & ~1U) == LOG_MAGIC && is_checksum(header->checksum, sum);
}

/* Each checksum goes on from the one @before it, so a frame can be checked behind a damaged one. */
static bool is_frame_sound(const struct frame *frame, const uint32_t before[2], bool is_big_endian)
{
	uint32_t sum[2] = { be32toh(before[0]), be32toh(before[1]) };

	add_to_checksum(sum, frame, offsetof(struct frame, salt), is_big_endian);
	add_to_checksum(sum, frame->page, sizeof(frame->page), is_big_endian);
	return frame->page_number && is_checksum(frame->checksum, sum);
}

struct logged_page {
	uint32_t number;
	off_t offset;
};

typedef ARRAY(struct logged_page) logged_page_list;

static void commit(struct raw_file *file, logged_page_list *pages, uint32_t page_count)
{
	array_foreach(page, pages)
		*(off_t *)map_put(&file->log_offsets, &page->number, NULL) = page->offset;
	pages->count = 0;
	file->page_count = page_count;
}

static int read_log(struct raw_file *file, off_t size_bytes)
{
	logged_page_list uncommitted = { 0 };
	struct log_header header;
	struct frame frame;
	int r = read_at(file, file->log_fd, &header, sizeof(header), 0);
	bool has_header = is_header_sound(&header), has_salt = has_header, is_behind_damage = false;
	bool is_big_endian = has_header ? be32toh(header.magic) & 1 : BYTE_ORDER == BIG_ENDIAN;
	uint32_t before[2] = { header.checksum[0], header.checksum[1] };

	for (off_t at = sizeof(header); r == 0 && at + (off_t)sizeof(frame) <= size_bytes;
	     at += sizeof(frame)) {
		r = read_at(file, file->log_fd, &frame, sizeof(frame), at);

		bool belongs =
			!has_salt || memcmp(frame.salt, header.salt, sizeof(frame.salt)) == 0;
		bool is_sound = belongs && is_frame_sound(&frame, before, is_big_endian);

		memcpy(before, frame.checksum, sizeof(before));
		is_behind_damage |= !is_sound;
		file->has_damaged_log |=
			!has_header || (is_behind_damage && belongs && frame.page_count);
		if (!is_sound)
			continue;
		memcpy(header.salt, frame.salt, sizeof(frame.salt));
		has_salt = true;
		array_push(&uncommitted, (struct logged_page){ be32toh(frame.page_number),
							       at + offsetof(struct frame, page) });
		if (frame.page_count)
			commit(file, &uncommitted, be32toh(frame.page_count));
	}
	array_free(&uncommitted);
	return r;
}

/* Returns the size of the file, or -errno. */
static off_t open_file(const char *path, int *fd)
{
	struct stat status;

	*fd = file_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
	return *fd < 0 || fstat(*fd, &status) < 0 ? -errno : status.st_size;
}

int raw_file_open(const char *path, bool skips_io_errors, struct raw_file **out)
{
	scoped(raw_file) *file = xcalloc(1, sizeof(*file));
	auto_free char *log_path = xasprintf("%s-wal", path);

	*file = (struct raw_file){ -1, -1, skips_io_errors,
				   .log_offsets = MAP_OF(uint32_t, off_t) };

	off_t size_bytes = open_file(path, &file->fd);

	if (size_bytes < 0)
		return (int)size_bytes;
	file->page_count = howmany(size_bytes, RAW_PAGE_BYTES);

	off_t log_bytes = open_file(log_path, &file->log_fd);
	int r = log_bytes < 0 ? (int)log_bytes : read_log(file, log_bytes);

	if (r < 0 && r != -ENOENT)
		return r;
	*out = take_ptr(file);
	return 0;
}

void raw_file_free(struct raw_file *file)
{
	if (!file)
		return;
	fd_close(&file->fd);
	fd_close(&file->log_fd);
	map_clear(&file->log_offsets);
	free(file);
}

uint32_t raw_file_page_count(const struct raw_file *file)
{
	return file->page_count;
}

int raw_file_read(const struct raw_file *file, uint32_t number, uint8_t page[RAW_PAGE_BYTES])
{
	const off_t *logged = map_get(&file->log_offsets, &number);

	if (logged)
		return read_at(file, file->log_fd, page, RAW_PAGE_BYTES, *logged);
	return read_at(file, file->fd, page, RAW_PAGE_BYTES, (off_t)(number - 1) * RAW_PAGE_BYTES);
}

bool raw_file_has_damaged_log(const struct raw_file *file)
{
	return file->has_damaged_log;
}
