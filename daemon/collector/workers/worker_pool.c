#include "collector/workers/worker_pool.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/memory.h"
#include "worker/worker.h"

enum {
	MAX_PARKED = 4,
	/* What a worker has before it allocates anything. */
	BASE_BYTES = 1 << 20,
};

struct worker_pool {
	struct spawner *spawner;
	pthread_mutex_t lock;
	pthread_cond_t returned;
	size_t all_bytes, free_bytes, parked_bytes;
	ARRAY(struct worker) parked; /* the oldest first */
};

struct worker_pool *worker_pool_new(struct spawner *spawner, size_t memory_bytes)
{
	struct worker_pool *pool = xcalloc(1, sizeof(*pool));

	*pool = (struct worker_pool){ .spawner = spawner,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .returned = PTHREAD_COND_INITIALIZER,
				      .all_bytes = memory_bytes,
				      .free_bytes = memory_bytes };
	return pool;
}

void worker_pool_free(struct worker_pool *pool)
{
	if (!pool)
		return;
	worker_pool_expire(pool, UINT64_MAX);
	array_free(&pool->parked);
	free(pool);
}

static void set_claim(struct worker *worker, size_t bytes)
{
	memory_claim((ssize_t)(bytes - worker->claimed_bytes));
	worker->claimed_bytes = bytes;
}

static struct worker unpark(struct worker_pool *pool, size_t index)
{
	struct worker worker = pool->parked.items[index];

	array_remove(&pool->parked, index, 1);
	pool->parked_bytes -= worker.memory_bytes;
	return worker;
}

static void end_parked(struct worker_pool *pool, size_t index)
{
	struct worker worker = unpark(pool, index);

	helper_free(worker.helper);
	set_claim(&worker, 0);
	pool->free_bytes += worker.memory_bytes;
}

static bool has_room(const struct worker_pool *pool, size_t memory_bytes)
{
	return pool->free_bytes >= memory_bytes && memory_room_bytes() >= memory_bytes + BASE_BYTES;
}

/* Returns whether a worker can have @memory_bytes, or else is alone and need wait for nobody. */
static bool make_room(struct worker_pool *pool, size_t memory_bytes)
{
	if (pool->free_bytes + pool->parked_bytes < memory_bytes)
		return false;
	while (!has_room(pool, memory_bytes) && pool->parked.count)
		end_parked(pool, 0);
	return has_room(pool, memory_bytes) || pool->free_bytes == pool->all_bytes;
}

static int reserve(struct worker_pool *pool, struct worker *worker, uint64_t patience_ns)
{
	struct timespec deadline = clock_timespec(clock_now_ns() + patience_ns);
	int r = 0;

	pthread_mutex_lock(&pool->lock);
	while (r == 0 && !make_room(pool, worker->memory_bytes))
		r = -pthread_cond_clockwait(&pool->returned, &pool->lock, CLOCK_MONOTONIC,
					    &deadline);
	if (r == 0) {
		size_t room_bytes = memory_room_bytes();

		room_bytes = MAX(room_bytes - MIN(room_bytes, BASE_BYTES), pool->all_bytes / 8);
		worker->memory_bytes = MIN(worker->memory_bytes, room_bytes);
		pool->free_bytes -= worker->memory_bytes;
		set_claim(worker, worker->memory_bytes + BASE_BYTES);
	}
	pthread_mutex_unlock(&pool->lock);
	return r;
}

int worker_pool_start(struct worker_pool *pool, size_t memory_bytes, uint64_t patience_ns,
		      struct worker *worker)
{
	struct worker started = { .memory_bytes = memory_bytes };
	int r = reserve(pool, &started, patience_ns);

	if (r < 0)
		return r;
	r = helper_new(pool->spawner, "dwell-object", worker_main, &started.helper);
	if (r < 0)
		worker_pool_end(pool, &started);
	else
		*worker = started;
	return r;
}

bool worker_pool_resume(struct worker_pool *pool, uint64_t key, struct worker *worker)
{
	bool found = false;

	pthread_mutex_lock(&pool->lock);
	for (size_t i = 0; i < pool->parked.count && !found; i++) {
		const struct worker *parked = &pool->parked.items[i];

		found = parked->key == key && memory_room_bytes() + parked->claimed_bytes >=
						      parked->memory_bytes + BASE_BYTES;
		if (found) {
			*worker = unpark(pool, i);
			set_claim(worker, worker->memory_bytes + BASE_BYTES);
		}
	}
	pthread_mutex_unlock(&pool->lock);
	return found;
}

void worker_pool_end(struct worker_pool *pool, const struct worker *worker)
{
	helper_free(worker->helper);
	memory_claim(-(ssize_t)worker->claimed_bytes);
	pthread_mutex_lock(&pool->lock);
	pool->free_bytes += worker->memory_bytes;
	pthread_cond_broadcast(&pool->returned);
	pthread_mutex_unlock(&pool->lock);
}

void worker_pool_park(struct worker_pool *pool, const struct worker *worker, uint64_t key)
{
	struct worker parked = *worker;

	parked.key = key;
	parked.parked_ns = clock_now_ns();
	set_claim(&parked, helper_memory_bytes(worker->helper));
	pthread_mutex_lock(&pool->lock);
	if (pool->parked.count == MAX_PARKED)
		end_parked(pool, 0);
	array_push(&pool->parked, parked);
	pool->parked_bytes += worker->memory_bytes;
	pthread_cond_broadcast(&pool->returned);
	pthread_mutex_unlock(&pool->lock);
}

void worker_pool_release_file(struct worker_pool *pool, uint64_t inode_stamp)
{
	pthread_mutex_lock(&pool->lock);
	for (size_t i = pool->parked.count; i--;)
		if (pool->parked.items[i].open_file == inode_stamp)
			end_parked(pool, i);
	pthread_mutex_unlock(&pool->lock);
}

void worker_pool_expire(struct worker_pool *pool, uint64_t time_ns)
{
	pthread_mutex_lock(&pool->lock);
	while (pool->parked.count && pool->parked.items[0].parked_ns < time_ns)
		end_parked(pool, 0);
	pthread_mutex_unlock(&pool->lock);
}
