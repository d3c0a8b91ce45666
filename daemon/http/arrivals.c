#include "http/arrivals.h"

#include <sys/param.h>
#include <sys/socket.h>

#include "base/alloc.h"

struct arrival *arrivals_add(struct arrivals *arrivals, int socket, bool is_surplus)
{
	struct arrival *arrival = xcalloc(1, sizeof(*arrival));

	*arrival = (struct arrival){ socket, is_surplus, ARRIVALS_NEVER };
	array_push(&arrivals->list, arrival);
	arrivals->surplus_count += is_surplus;
	return arrival;
}

void arrivals_remove(struct arrivals *arrivals, struct arrival *arrival)
{
	size_t index = 0;

	while (arrivals->list.items[index] != arrival)
		index++;
	array_remove(&arrivals->list, index, 1);
	if (!arrivals->list.count)
		array_free(&arrivals->list);
	arrivals->surplus_count -= arrival->is_surplus;
	free(arrival);
}

void arrivals_set_deadline(struct arrivals *arrivals, struct arrival *arrival, uint64_t deadline_ns)
{
	arrival->deadline_ns = deadline_ns;
	arrivals->next_ns = MIN(arrivals->next_ns, deadline_ns);
}

void arrivals_expire(struct arrivals *arrivals, uint64_t now_ns)
{
	if (now_ns < arrivals->next_ns)
		return;
	arrivals->next_ns = ARRIVALS_NEVER;
	array_foreach(item, &arrivals->list) {
		struct arrival *arrival = *item;

		if (arrival->deadline_ns <= now_ns) {
			shutdown(arrival->socket, SHUT_RDWR);
			arrival->deadline_ns = ARRIVALS_NEVER;
		}
		arrivals->next_ns = MIN(arrivals->next_ns, arrival->deadline_ns);
	}
}
