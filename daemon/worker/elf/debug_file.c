#include "worker/elf/debug_file.h"

#include <fcntl.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#include "base/path.h"
#include "worker/elf/dwarf_sections.h"

#define DEBUG_DIR "/usr/lib/debug"

enum {
	BLOCK_BYTES = 64 << 10,
	MAX_EMBEDDED_BYTES = 256 << 20,
};

#define MAX_CHECKSUM_BYTES (UINT64_C(4) << 30)

/* Takes over @path. Returns whether there is such a file. */
static bool try_path(debug_candidates *fds, int root_fd, char *path)
{
	int fd = path_open_in_root(root_fd, path);

	if (fd >= 0)
		array_push(fds, fd);
	free(path);
	return fd >= 0;
}

/* A relative link starts from the directory of the file that holds it. */
static void try_supplement_beside(struct debug_search *search, int root_fd, const char *path,
				  const struct supplement_link *link)
{
	if (link->build_id[0] && link->path[0] != '/')
		try_path(&search->supplement_fds, root_fd,
			 xasprintf("%.*s%s", (int)(basename(path) - path), path, link->path));
}

static char *path_of_build_id(const char *build_id)
{
	return xasprintf(DEBUG_DIR "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
}

static void search_root(struct debug_search *search, int root_fd, const char *path,
			const struct object_info *info, const struct supplement_link *link)
{
	int directory = (int)(basename(path) - path);
	ARRAY(char *) paths = { 0 };

	if (strlen(info->build_id) > 2)
		array_push(&paths, path_of_build_id(info->build_id));
	if (info->debug_link[0]) {
		array_push(&paths, xasprintf("%.*s%s", directory, path, info->debug_link));
		array_push(&paths, xasprintf("%.*s.debug/%s", directory, path, info->debug_link));
		array_push(&paths,
			   xasprintf(DEBUG_DIR "%.*s%s", directory, path, info->debug_link));
	}
	array_foreach(candidate, &paths) {
		if (try_path(&search->debug_fds, root_fd, xstrdup(*candidate)))
			try_supplement_beside(search, root_fd, *candidate, link);
		free(*candidate);
	}
	array_free(&paths);

	if (strlen(link->build_id) > 2) {
		try_path(&search->supplement_fds, root_fd, path_of_build_id(link->build_id));
		try_supplement_beside(search, root_fd, path, link);
		if (link->path[0] == '/')
			try_path(&search->supplement_fds, root_fd, xstrdup(link->path));
	}
}

void debug_search_open(struct debug_search *search, const struct debug_places *places,
		       const struct object_info *info, const struct supplement_link *link)
{
	auto_close int host_fd = open("/", O_PATH | O_CLOEXEC);
	auto_close int cache_fd = open(places->cache_dir, O_PATH | O_CLOEXEC);

	/* Names are shared by all who run the same file, so a container's word counts last. */
	search_root(search, host_fd, places->path, info, link);
	if (cache_fd >= 0) {
		try_path(&search->debug_fds, cache_fd, xasprintf("%s.debug", info->build_id));
		try_path(&search->supplement_fds, cache_fd, xasprintf("%s.debug", link->build_id));
	}
	if (places->root_fd >= 0)
		search_root(search, places->root_fd, places->path, info, link);
}

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
	uint8_t block[BLOCK_BYTES];
	uLong crc = 0;
	size_t size;

	if (file->size > MAX_CHECKSUM_BYTES)
		return false;
	for (uint64_t at = 0; (size = elf_file_read(file, at, block, sizeof(block))); at += size)
		crc = crc32(crc, block, size);
	return crc == wanted;
}

static bool belongs_to(const struct elf_file *file, const struct object_info *info)
{
	char build_id[BUILD_ID_SIZE];

	/* IDs settle it without reading the whole file. */
	elf_file_build_id(file, build_id);
	if (build_id[0] && info->build_id[0])
		return strcmp(build_id, info->build_id) == 0;
	return info->debug_link[0] && has_checksum(file, info->debug_link_crc);
}

struct elf_file *debug_search_pick(const struct debug_search *search,
				   const struct object_info *info)
{
	scoped(elf_file) *symbols_only = NULL;

	array_foreach(fd, &search->debug_fds) {
		scoped(elf_file) *file = elf_file_open(*fd);
		GElf_Shdr header;

		if (!file || !belongs_to(file, info))
			continue;
		if (dwarf_sections_size(file))
			return take_ptr(file);
		if (!symbols_only && elf_file_find_type(file, SHT_SYMTAB, &header))
			symbols_only = take_ptr(file);
	}
	return take_ptr(symbols_only);
}

struct elf_file *debug_search_pick_supplement(const struct debug_search *search,
					      const struct supplement_link *link)
{
	array_foreach(fd, &search->supplement_fds) {
		scoped(elf_file) *file = elf_file_open(*fd);
		char build_id[BUILD_ID_SIZE];

		if (!file)
			continue;
		elf_file_build_id(file, build_id);
		if (strcmp(build_id, link->build_id) == 0)
			return take_ptr(file);
	}
	return NULL;
}

void debug_search_close(struct debug_search *search)
{
	array_foreach(fd, &search->debug_fds)
		fd_close(fd);
	array_foreach(fd, &search->supplement_fds)
		fd_close(fd);
	array_free(&search->debug_fds);
	array_free(&search->supplement_fds);
}

/* The section holds a path and a build ID. */
void debug_file_read_supplement_link(const struct elf_file *file, struct supplement_link *link)
{
	Elf_Data *data = elf_file_section_data(file, ".gnu_debugaltlink");
	size_t size = data ? strnlen(data->d_buf, data->d_size) + 1 : 0;

	if (!data || size >= data->d_size || size > sizeof(link->path))
		return;
	memcpy(link->path, data->d_buf, size);
	build_id_format((char *)data->d_buf + size, data->d_size - size, link->build_id);
}

struct elf_file *debug_file_unpack_embedded(const struct elf_file *file)
{
	Elf_Data *data = elf_file_section_data(file, ".gnu_debugdata");
	lzma_stream stream = LZMA_STREAM_INIT;
	auto_buffer image = { 0 };

	if (!data)
		return NULL;

	lzma_ret state = lzma_stream_decoder(&stream, UINT64_MAX, 0);

	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	while (state == LZMA_OK && image.size < MAX_EMBEDDED_BYTES) {
		stream.next_out = buffer_extend(&image, BLOCK_BYTES);
		stream.avail_out = BLOCK_BYTES;
		state = lzma_code(&stream, LZMA_FINISH);
		image.size -= stream.avail_out;
	}
	lzma_end(&stream);
	return state == LZMA_STREAM_END ? elf_file_from_memory(&image) : NULL;
}
