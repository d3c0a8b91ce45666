#include "object/worker_pool.h"

#include <errno.h>
#include <pthread.h>

#include "base/array.h"
#include "base/clock.h"
#include "object/worker.h"

enum {
	MAX_PARKED = 4
};

struct worker_pool {
	struct spawner *spawner;
	pthread_mutex_t lock;
	pthread_cond_t returned;
	size_t free_bytes, parked_bytes;
	ARRAY(struct worker) parked; /* the oldest first */
};

struct worker_pool *worker_pool_new(struct spawner *spawner, size_t memory_bytes)
{
	struct worker_pool *pool = xcalloc(1, sizeof(*pool));

	*pool = (struct worker_pool){ .spawner = spawner,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .returned = PTHREAD_COND_INITIALIZER,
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

static struct worker unpark(struct worker_pool *pool, size_t index)
{
	struct worker worker = pool->parked.items[index];

	array_remove(&pool->parked, index, 1);
	pool->parked_bytes -= worker.memory_bytes;
	return worker;
}

static void end_oldest(struct worker_pool *pool)
{
	struct worker worker = unpark(pool, 0);

	helper_free(worker.helper);
	pool->free_bytes += worker.memory_bytes;
}

static int reserve(struct worker_pool *pool, size_t memory_bytes, uint64_t patience_ns)
{
	struct timespec deadline = clock_timespec(clock_now_ns() + patience_ns);
	int r = 0;

	pthread_mutex_lock(&pool->lock);
	while (r == 0 && pool->free_bytes + pool->parked_bytes < memory_bytes)
		r = -pthread_cond_clockwait(&pool->returned, &pool->lock, CLOCK_MONOTONIC,
					    &deadline);
	if (r == 0) {
		while (pool->free_bytes < memory_bytes)
			end_oldest(pool);
		pool->free_bytes -= memory_bytes;
	}
	pthread_mutex_unlock(&pool->lock);
	return r;
}

int worker_pool_start(struct worker_pool *pool, size_t memory_bytes, uint64_t patience_ns,
		      struct worker *worker)
{
	struct worker started = { .memory_bytes = memory_bytes };
	int r = reserve(pool, memory_bytes, patience_ns);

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
		found = pool->parked.items[i].key == key;
		if (found)
			*worker = unpark(pool, i);
	}
	pthread_mutex_unlock(&pool->lock);
	return found;
}

void worker_pool_end(struct worker_pool *pool, const struct worker *worker)
{
	helper_free(worker->helper);
	pthread_mutex_lock(&pool->lock);
	pool->free_bytes += worker->memory_bytes;
	pthread_cond_broadcast(&pool->returned);
	pthread_mutex_unlock(&pool->lock);
}

void worker_pool_park(struct worker_pool *pool, const struct worker *worker, uint64_t key)
{
	pthread_mutex_lock(&pool->lock);
	if (pool->parked.count == MAX_PARKED)
		end_oldest(pool);
	array_push(&pool->parked,
		   (struct worker){ worker->helper, worker->memory_bytes, key, clock_now_ns() });
	pool->parked_bytes += worker->memory_bytes;
	pthread_cond_broadcast(&pool->returned);
	pthread_mutex_unlock(&pool->lock);
}

void worker_pool_expire(struct worker_pool *pool, uint64_t time_ns)
{
	pthread_mutex_lock(&pool->lock);
	while (pool->parked.count && pool->parked.items[0].parked_ns < time_ns)
		end_oldest(pool);
	pthread_mutex_unlock(&pool->lock);
}
