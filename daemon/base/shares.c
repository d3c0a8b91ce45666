#include "base/shares.h"

void shares_init(struct shares *shares)
{
	shares->by_pid = MAP_OF(uint32_t, size_t);
}

void shares_clear(struct shares *shares)
{
	map_clear(&shares->by_pid);
}

void shares_add(struct shares *shares, uint32_t pid, ssize_t amount)
{
	size_t *held = map_put(&shares->by_pid, &pid, NULL);

	*held += (size_t)amount;
	if (!*held)
		map_remove(&shares->by_pid, &pid);
}

size_t shares_get(const struct shares *shares, uint32_t pid)
{
	const size_t *held = map_get(&shares->by_pid, &pid);

	return held ? *held : 0;
}

size_t shares_fill(const struct shares *shares, uint32_t pid, size_t used)
{
	return used + shares_get(shares, pid) / 4;
}
