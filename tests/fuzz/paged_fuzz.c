/* A section that is read block by block, in any order. The oracle unpacks it in one piece. The
 * pager is replaced, since it would end the process at the first damaged block. */
#include <sanitizer/allocator_interface.h>
#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>

#include "fuzz.h"
#include "worker/elf/paged_section.h"
#include "worker/elf/pager.h"

enum {
	MAX_BLOCKS = 16,
	MAX_BYTES = MAX_BLOCKS * PAGER_BLOCK_BYTES,
	SEED_BYTES = 10 * PAGER_BLOCK_BYTES + 123,
	CACHE_STEP_BYTES = 2 << 10,
	MAX_ALLOCATIONS = 256,
};

/* An input starts with this, and the section's bytes follow. */
struct plan {
	uint32_t size;
	uint8_t packing, cache_steps;
	uint8_t blocks[10];
};

static struct {
	size_t cache_bytes;
	pager_read_fn *read;
	void *context;
} pager;

size_t __wrap_pager_cache_bytes(void);
void *__wrap_pager_map(uint64_t size, pager_read_fn *read, void *context);

size_t __wrap_pager_cache_bytes(void)
{
	return pager.cache_bytes;
}

void *__wrap_pager_map(uint64_t size, pager_read_fn *read, void *context)
{
	(void)size;
	pager.read = read;
	pager.context = context;
	return &pager;
}

/* A section lasts as long as its worker, so nothing closes one. This frees what it allocated. */

static _Thread_local bool is_tracking;
static void *allocations[MAX_ALLOCATIONS];
static size_t allocation_count;

static void note_malloc(const volatile void *pointer, size_t size)
{
	(void)size;
	if (!is_tracking)
		return;
	require(allocation_count < MAX_ALLOCATIONS);
	allocations[allocation_count++] = (void *)pointer;
}

static void note_free(const volatile void *pointer)
{
	for (size_t i = 0; is_tracking && i < allocation_count; i++)
		if (allocations[i] == pointer)
			allocations[i] = allocations[--allocation_count];
}

static void __attribute__((constructor)) install_hooks(void)
{
	__sanitizer_install_malloc_and_free_hooks(note_malloc, note_free);
}

static void add_seed(enum section_packing packing, uint8_t cache_steps, const void *packed,
		     size_t packed_size, size_t size)
{
	struct plan plan = { size, packing, cache_steps, { 9, 0, 5, 4, 10, 10, 8, 3, 1, 2 } };
	auto_buffer seed = { 0 };

	buffer_append(&seed, &plan, sizeof(plan));
	buffer_append(&seed, packed, packed_size);
	fuzz_add_seed(&seed);
}

void fuzz_seed(void)
{
	static uint8_t plain[SEED_BYTES], packed[SEED_BYTES];
	uLongf size = sizeof(packed);

	for (size_t i = 0; i < sizeof(plain); i++)
		plain[i] = i >> 12;
	add_seed(SECTION_PLAIN, 0, "plain", 5, 5);
	require(compress(packed, &size, plain, sizeof(plain)) == Z_OK);
	add_seed(SECTION_ZLIB, 0, packed, size, sizeof(plain));
	size = ZSTD_compress(packed, sizeof(packed), plain, sizeof(plain), 1);
	add_seed(SECTION_ZSTD, 0, packed, size, sizeof(plain));
	add_seed(SECTION_ZSTD, UINT8_MAX, packed, size, sizeof(plain));
}

/* Returns whether @packed is a sound section of @extent's size. */
static bool unpack_whole(const struct section_extent *extent, struct cursor packed, uint8_t *whole)
{
	uLongf size = extent->size;

	if (extent->packing == SECTION_ZSTD)
		return ZSTD_decompress(whole, size, packed.at, packed.left) == size;
	if (extent->packing == SECTION_ZLIB)
		return uncompress(whole, &size, packed.at, packed.left) == Z_OK &&
		       size == extent->size;
	memcpy(whole, packed.at, MIN(size, packed.left));
	return size <= packed.left;
}

static void read_blocks(const struct plan *plan, const struct section_extent *extent,
			const uint8_t *whole)
{
	static uint8_t block[PAGER_BLOCK_BYTES];

	require(paged_section_open(extent, extent->size));
	for (size_t i = 0; i < COUNT_OF(plan->blocks); i++) {
		uint64_t number = plan->blocks[i] % howmany(extent->size, PAGER_BLOCK_BYTES);
		uint64_t offset = number * PAGER_BLOCK_BYTES;
		size_t size = MIN(extent->size - offset, PAGER_BLOCK_BYTES);

		if (!pager.read(pager.context, offset, block, size)) {
			/* A stream of zstd refuses windows that one call has no need to keep. */
			require(!whole || extent->packing == SECTION_ZSTD);
			return;
		}
		require(!whole || memcmp(block, whole + offset, size) == 0);
	}
}

void fuzz_run(struct cursor input)
{
	static uint8_t whole[MAX_BYTES];
	struct cursor start = cursor_take(&input, sizeof(struct plan));
	struct plan plan;

	if (input.failed)
		return;
	memcpy(&plan, start.at, sizeof(plan));

	struct elf_file file = { .fd = fuzz_file(input), .size = input.left };
	struct section_extent extent = { .file = &file,
					 .packing = plan.packing % (SECTION_ZSTD + 1),
					 .packed_size = input.left,
					 .size = MAX(plan.size % MAX_BYTES, 1) };
	bool is_sound = unpack_whole(&extent, input, whole);

	pager.cache_bytes = (size_t)plan.cache_steps * CACHE_STEP_BYTES;
	is_tracking = true;
	read_blocks(&plan, &extent, is_sound ? whole : NULL);
	is_tracking = false;
	while (allocation_count)
		free(allocations[--allocation_count]);
}
