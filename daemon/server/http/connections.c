#include "server/http/connections.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/map.h"

struct group_key {
	uint64_t peer_id, phase;
};

struct group {
	size_t count;
	struct connection *oldest;
};

struct connection *connections_add(struct connections *connections, int socket, struct peer peer,
				   uint64_t now_ns)
{
	struct connection *connection = xcalloc(1, sizeof(*connection));

	*connection = (struct connection){ socket, .peer = peer };
	array_push(&connections->list, connection);
	connections->open_count++;
	connections_set_phase(connections, connection, CONNECTION_ASKING, 0, now_ns);
	return connection;
}

void connections_remove(struct connections *connections, struct connection *connection)
{
	size_t index = 0;

	connections_set_phase(connections, connection, CONNECTION_DROPPED, 0, 0);
	while (connections->list.items[index] != connection)
		index++;
	array_remove(&connections->list, index, 1);
	if (!connections->list.count)
		array_free(&connections->list);
	free(connection);
}

void connections_set_phase(struct connections *connections, struct connection *connection,
			   enum connection_phase phase, size_t unsent_bytes, uint64_t now_ns)
{
	if (connection->phase == CONNECTION_DROPPED)
		return;
	connections->unsent_bytes += unsent_bytes - connection->unsent_bytes;
	connection->unsent_bytes = unsent_bytes;
	connection->phase = phase;
	connection->since_ns = now_ns;
	if (phase == CONNECTION_DROPPED)
		connections->open_count--;
	if (phase == CONNECTION_ASKING)
		connections->next_ns = MIN(connections->next_ns, now_ns + connections->patience_ns);
}

static void drop(struct connections *connections, struct connection *connection)
{
	/* Otherwise the kernel would keep what is unsent for minutes after the close. */
	if (connection->phase == CONNECTION_FETCHING)
		setsockopt(connection->socket, SOL_SOCKET, SO_LINGER,
			   &(struct linger){ .l_onoff = true }, sizeof(struct linger));
	shutdown(connection->socket, SHUT_RDWR);
	connections_set_phase(connections, connection, CONNECTION_DROPPED, 0, 0);
}

void connections_expire(struct connections *connections, uint64_t now_ns)
{
	if (now_ns < connections->next_ns)
		return;
	connections->next_ns = CONNECTIONS_NEVER;
	array_foreach(item, &connections->list) {
		uint64_t deadline_ns = (*item)->since_ns + connections->patience_ns;

		if ((*item)->phase != CONNECTION_ASKING)
			continue;
		if (deadline_ns <= now_ns)
			drop(connections, *item);
		else
			connections->next_ns = MIN(connections->next_ns, deadline_ns);
	}
}

static bool goes_before(const struct group *one, const struct group *other)
{
	if (one->count != other->count)
		return one->count > other->count;
	return one->oldest->since_ns < other->oldest->since_ns;
}

bool connections_drop_one(struct connections *connections)
{
	struct map groups = MAP_OF(struct group_key, struct group);
	struct group chosen = { 0 };

	array_foreach(item, &connections->list) {
		struct connection *connection = *item;

		if (connection->phase == CONNECTION_WAITING ||
		    connection->phase == CONNECTION_DROPPED)
			continue;

		struct group *group = map_put(
			&groups, &(struct group_key){ connection->peer.id, connection->phase },
			NULL);

		group->count++;
		if (!group->oldest || connection->since_ns < group->oldest->since_ns)
			group->oldest = connection;
		if (!chosen.oldest || goes_before(group, &chosen))
			chosen = *group;
	}
	map_clear(&groups);
	if (chosen.oldest)
		drop(connections, chosen.oldest);
	return chosen.oldest;
}

static bool is_slow(const struct connections *connections, const struct connection *connection,
		    uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - connection->since_ns;
	struct tcp_info info;

	if (elapsed_ns < CONNECTIONS_STALL_NS)
		return false;
	if (elapsed_ns >= connections->patience_ns)
		return true;
	/* A Unix socket does not say when it last sent, but has no network to excuse it. */
	if (getsockopt(connection->socket, IPPROTO_TCP, TCP_INFO, &info,
		       &(socklen_t){ sizeof(info) }) < 0)
		return true;
	return info.tcpi_last_data_sent * NS_PER_MS >= CONNECTIONS_STALL_NS;
}

size_t connections_drop_slow_fetchers(struct connections *connections, size_t limit_bytes,
				      uint64_t now_ns)
{
	size_t count = 0;

	array_foreach(item, &connections->list)
		if (connections->unsent_bytes > limit_bytes && (*item)->unsent_bytes &&
		    is_slow(connections, *item, now_ns)) {
			drop(connections, *item);
			count++;
		}
	return count;
}
