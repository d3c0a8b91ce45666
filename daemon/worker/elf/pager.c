#include "worker/elf/pager.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"

#define ADDRESS_SPACE_BYTES (UINT64_C(64) << 30)

enum {
	/* One instruction can touch several, and libdw reads several sections in step. */
	MIN_BLOCKS = 16
};

struct region {
	char *start;
	uint64_t size;
	pager_read_fn *read;
	void *context;
};

static struct {
	char *vacant, *end;
	ARRAY(struct region) regions;
	char **blocks; /* a ring of those that are filled */
	size_t block_count, oldest;
	struct sigaction earlier_action; /* a sanitizer's, for real faults */
} pager;

static bool replace_block(char *block, int protection)
{
	return mmap(block, PAGER_BLOCK_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		    -1, 0) != MAP_FAILED;
}

static bool fill_block(const struct region *region, uint64_t offset)
{
	char **slot = &pager.blocks[pager.oldest];
	size_t size = MIN(region->size - offset, PAGER_BLOCK_BYTES);

	if (*slot && !replace_block(*slot, PROT_NONE))
		return false;
	*slot = region->start + offset;
	pager.oldest = (pager.oldest + 1) % pager.block_count;
	return replace_block(*slot, PROT_READ | PROT_WRITE) &&
	       (!size || region->read(region->context, offset, *slot, size));
}

/* The fault is never inside malloc() or a reader, so this may call both. */
static void handle_fault(int number, siginfo_t *info, void *state)
{
	int saved_errno = errno;

	array_foreach(region, &pager.regions) {
		uint64_t offset = (uintptr_t)info->si_addr - (uintptr_t)region->start;

		offset -= offset % PAGER_BLOCK_BYTES;
		if (offset > region->size)
			continue;
		if (!fill_block(region, offset))
			_exit(EXIT_FAILURE);
		errno = saved_errno;
		return;
	}
	if (pager.earlier_action.sa_flags & SA_SIGINFO)
		pager.earlier_action.sa_sigaction(number, info, state);
	abort();
}

int pager_start(size_t cache_bytes)
{
	struct sigaction action = { .sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO };
	char *space =
		mmap(NULL, ADDRESS_SPACE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (space == MAP_FAILED || sigaction(SIGSEGV, &action, &pager.earlier_action) < 0)
		return -errno;
	pager.vacant = space;
	pager.end = space + ADDRESS_SPACE_BYTES;
	pager.block_count = MAX(cache_bytes / PAGER_BLOCK_BYTES, MIN_BLOCKS);
	pager.blocks = xcalloc(pager.block_count, sizeof(*pager.blocks));
	return 0;
}

size_t pager_cache_bytes(void)
{
	return pager.block_count * PAGER_BLOCK_BYTES;
}

void *pager_map(uint64_t size, pager_read_fn *read, void *context)
{
	/* One more for the NUL, and one that is never filled. */
	uint64_t block_count = size / PAGER_BLOCK_BYTES + 2;
	char *start = pager.vacant;

	if (block_count > (uint64_t)(pager.end - start) / PAGER_BLOCK_BYTES)
		return NULL;
	pager.vacant += block_count * PAGER_BLOCK_BYTES;
	array_push(&pager.regions, (struct region){ start, size, read, context });
	return start;
}
