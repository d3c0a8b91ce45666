#include "server/http/peer.h"

#include <endian.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "base/buffer.h"
#include "server/http/listener.h"

#define NO_UID ((uid_t)-1)
#define ID_OF_ADDRESS (UINT64_C(1) << 63)

enum {
	LOOPBACK_INTERFACE = 1,
	DEFAULT_OVERFLOW_UID = 65534,
	/* The columns of /proc/net/tcp that follow the two addresses. */
	COLUMN_STATE = 0,
	COLUMN_UID = 4,
	COLUMN_INODE = 6,
};

struct peer_finder {
	int diag_fd;        /* or -1 */
	uid_t unmapped_uid; /* what the kernel calls all users outside dwell's user namespace */
};

/* An IPv4 address is in its v4-mapped form. */
struct endpoint {
	struct in6_addr address;
	in_port_t port; /* in network order */
};

struct tcp_socket {
	unsigned state;
	uid_t uid;
	uint64_t inode;
};

static struct endpoint endpoint_of(const union listener_address *address)
{
	if (address->any.sa_family == AF_INET6)
		return (struct endpoint){ address->v6.sin6_addr, address->v6.sin6_port };
	return (struct endpoint){
		.address.s6_addr32 = { 0, 0, htonl(0xffff), address->v4.sin_addr.s_addr },
		.port = address->v4.sin_port,
	};
}

static bool ask_sock_diag(int diag_fd, const struct endpoint *from, const struct endpoint *to,
			  struct tcp_socket *found)
{
	bool is_v4 = IN6_IS_ADDR_V4MAPPED(&from->address);
	size_t size = is_v4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{ sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
		{ is_v4 ? AF_INET : AF_INET6, IPPROTO_TCP,
		  /* With the interface it also finds a socket that is bound to it. */
		  .id = { from->port, to->port, .idiag_if = LOOPBACK_INTERFACE,
			  .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
	};
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
	} reply;
	struct sockaddr_nl sender = { 0 };

	memcpy(request.body.id.idiag_src, from->address.s6_addr + sizeof(from->address) - size,
	       size);
	memcpy(request.body.id.idiag_dst, to->address.s6_addr + sizeof(to->address) - size, size);
	if (send(diag_fd, &request, sizeof(request), 0) < 0)
		return false;
	/* The kernel has answered by the time that send() returns. */
	if (recvfrom(diag_fd, &reply, sizeof(reply), MSG_DONTWAIT, (struct sockaddr *)&sender,
		     &(socklen_t){ sizeof(sender) }) != sizeof(reply))
		return false;
	if (sender.nl_pid != 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return false;
	*found = (struct tcp_socket){ reply.body.idiag_state, reply.body.idiag_uid,
				      reply.body.idiag_inode };
	return true;
}

static void print_endpoint(struct buffer *text, const struct endpoint *endpoint, int family)
{
	for (int word = family == AF_INET ? 3 : 0; word < 4; word++)
		buffer_printf(text, "%08X", endpoint->address.s6_addr32[word]);
	buffer_printf(text, ":%04X ", ntohs(endpoint->port));
}

static bool parse_columns(char *text, struct tcp_socket *found)
{
	char *columns[COLUMN_INODE + 1], *rest;

	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		columns[i] = strtok_r(i ? NULL : text, " ", &rest);
		if (!columns[i])
			return false;
	}
	*found = (struct tcp_socket){ strtoul(columns[COLUMN_STATE], NULL, 16),
				      strtoul(columns[COLUMN_UID], NULL, 10),
				      strtoull(columns[COLUMN_INODE], NULL, 10) };
	return true;
}

static bool search_proc_file(int family, const struct endpoint *from, const struct endpoint *to,
			     struct tcp_socket *found)
{
	FILE *file = fopen(family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6", "re");
	auto_buffer wanted = { 0 };
	char line[256], *match = NULL;

	if (!file)
		return false;
	buffer_printf(&wanted, ": ");
	print_endpoint(&wanted, from, family);
	print_endpoint(&wanted, to, family);
	while (!match && fgets(line, sizeof(line), file))
		match = strstr(line, wanted.data);
	fclose(file);
	return match && parse_columns(match + wanted.size, found);
}

/* An IPv6 socket that speaks IPv4 is in the file for IPv6. */
static bool search_proc(const struct endpoint *from, const struct endpoint *to,
			struct tcp_socket *found)
{
	if (IN6_IS_ADDR_V4MAPPED(&from->address) && search_proc_file(AF_INET, from, to, found))
		return true;
	return search_proc_file(AF_INET6, from, to, found);
}

/* A socket that its process has closed has no inode, and most kernels then call it root's. And for
 * want of a connection, sock_diag answers with whatever listens on that port. */
static bool is_held_connection(const struct tcp_socket *found)
{
	return found->inode && (found->state == TCP_ESTABLISHED || found->state == TCP_FIN_WAIT1 ||
				found->state == TCP_FIN_WAIT2);
}

static uid_t find_owner(const struct peer_finder *finder, const struct endpoint *from,
			const struct endpoint *to)
{
	struct tcp_socket found;
	bool is_found = finder->diag_fd >= 0 ? ask_sock_diag(finder->diag_fd, from, to, &found)
					     : search_proc(from, to, &found);

	return is_found && is_held_connection(&found) ? found.uid : NO_UID;
}

static bool is_connected(int socket, union listener_address *remote)
{
	return getpeername(socket, &remote->any, &(socklen_t){ sizeof(*remote) }) == 0;
}

static uid_t find_tcp_user(const struct peer_finder *finder, int socket,
			   union listener_address *remote)
{
	union listener_address local = { 0 };

	if (getsockname(socket, &local.any, &(socklen_t){ sizeof(local) }) < 0 ||
	    !listener_is_local(&local))
		return NO_UID;

	struct endpoint from = endpoint_of(remote), to = endpoint_of(&local);
	uid_t uid = find_owner(finder, &from, &to);

	/* The kernel reads the inode and the user in two steps, and a close can come between. */
	if (uid == 0)
		uid = find_owner(finder, &from, &to);
	/* After a reset, another user's connection can have taken the same addresses. */
	return is_connected(socket, remote) ? uid : NO_UID;
}

static uid_t find_unix_user(int socket)
{
	struct ucred user;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){ sizeof(user) }) < 0)
		return NO_UID;
	return user.uid;
}

static uint64_t id_of_address(const union listener_address *address)
{
	struct endpoint endpoint = endpoint_of(address);
	uint64_t halves[2];

	memcpy(halves, &endpoint.address, sizeof(halves));
	return ID_OF_ADDRESS | be64toh(halves[IN6_IS_ADDR_V4MAPPED(&endpoint.address)]);
}

struct peer peer_find(const struct peer_finder *finder, int socket)
{
	union listener_address remote = { 0 };

	if (!is_connected(socket, &remote))
		return (struct peer){ .id = ID_OF_ADDRESS };

	uid_t uid = remote.any.sa_family == AF_UNIX ? find_unix_user(socket)
						    : find_tcp_user(finder, socket, &remote);

	if (uid == NO_UID || uid == finder->unmapped_uid)
		return (struct peer){ .id = id_of_address(&remote) };
	return (struct peer){ .has_uid = true, .uid = uid, .id = uid };
}

/* The socket outlives a process that crashes. An answer left in it would be taken for the next
 * client's. */
static void drop_old_answers(int fd)
{
	while (recv(fd, NULL, 0, MSG_DONTWAIT) >= 0)
		continue;
}

/* Returns the socket of deploy/dwell.socket, or -1. */
static int take_socket_from_systemd(void)
{
	int fd = SD_LISTEN_FDS_START, protocol = 0;

	if (sd_listen_fds(false) < 1 || sd_is_socket(fd, AF_NETLINK, 0, -1) <= 0)
		return -1;
	getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){ sizeof(protocol) });
	if (protocol != NETLINK_SOCK_DIAG)
		return -1;
	drop_old_answers(fd);
	return fd;
}

/* A kernel without tcp_diag fails as if there were no such socket, so this asks for one that is
 * there. */
int peer_open_sock_diag(int listen_fd)
{
	union listener_address address = { 0 };
	struct tcp_socket found;

	if (getsockname(listen_fd, &address.any, &(socklen_t){ sizeof(address) }) < 0 ||
	    address.any.sa_family == AF_UNIX)
		return -1;

	struct endpoint own = endpoint_of(&address), nobody = { own.address, .port = 0 };
	auto_close int fd = take_socket_from_systemd();

	if (fd < 0)
		fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	return fd >= 0 && ask_sock_diag(fd, &own, &nobody, &found) ? take_fd(&fd) : -1;
}

static uid_t find_unmapped_uid(void)
{
	auto_buffer map = { 0 };
	auto_buffer overflow = { 0 };

	/* A kernel without user namespaces has no map; the first namespace maps every user. */
	if (buffer_read_file(&map, "/proc/self/uid_map", 1 << 16) < 0 ||
	    (map.size && strstr(map.data, " 4294967295")))
		return NO_UID;
	if (buffer_read_file(&overflow, "/proc/sys/kernel/overflowuid", 64) < 0 || !overflow.size)
		return DEFAULT_OVERFLOW_UID;
	return strtoul(overflow.data, NULL, 10);
}

struct peer_finder *peer_finder_new(int sock_diag_fd)
{
	struct peer_finder finder = { sock_diag_fd, find_unmapped_uid() };

	if (sock_diag_fd >= 0)
		drop_old_answers(sock_diag_fd);
	return xmemdup(&finder, sizeof(finder));
}

void peer_finder_free(struct peer_finder *finder)
{
	if (finder)
		fd_close(&finder->diag_fd);
	free(finder);
}
