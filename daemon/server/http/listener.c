#include "server/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static const char unix_prefix[] = "unix:";

static int parse_path(const char *path, struct sockaddr_un *address)
{
	if (!*path)
		return -EINVAL;
	if (strlen(path) >= sizeof(address->sun_path))
		return -ENAMETOOLONG;
	address->sun_family = AF_UNIX;
	memcpy(address->sun_path, path, strlen(path) + 1);
	return 0;
}

static int parse_host_and_port(const char *text, union listener_address *address)
{
	auto_free char *host = xstrdup(text);
	char *colon = strrchr(host, ':');
	uint64_t port;

	if (!colon || text_parse_number(colon + 1, 0, UINT16_MAX, &port) < 0)
		return -EINVAL;
	*colon = '\0';
	if (host[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		address->v6.sin6_family = AF_INET6;
		address->v6.sin6_port = htons(port);
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1 ? 0 : -EINVAL;
	}

	const char *numeric = strcmp(host, "localhost") == 0 ? "127.0.0.1" : host;

	address->v4.sin_family = AF_INET;
	address->v4.sin_port = htons(port);
	return inet_pton(AF_INET, numeric, &address->v4.sin_addr) == 1 ? 0 : -EINVAL;
}

int listener_parse(const char *text, union listener_address *address)
{
	union listener_address parsed = { .local = { 0 } };
	int r = strncmp(text, unix_prefix, strlen(unix_prefix)) == 0
			? parse_path(text + strlen(unix_prefix), &parsed.local)
			: parse_host_and_port(text, &parsed);

	if (r == 0)
		*address = parsed;
	return r;
}

static bool is_ipv4_loopback(in_addr_t address)
{
	return ntohl(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool listener_is_local(const union listener_address *address)
{
	const struct in6_addr *v6 = &address->v6.sin6_addr;

	if (address->any.sa_family == AF_UNIX)
		return true;
	if (address->any.sa_family == AF_INET)
		return is_ipv4_loopback(address->v4.sin_addr.s_addr);
	if (IN6_IS_ADDR_V4MAPPED(v6))
		return is_ipv4_loopback(v6->s6_addr32[3]);
	return IN6_IS_ADDR_LOOPBACK(v6);
}

char *listener_describe(const union listener_address *address, bool has_tls)
{
	const char *scheme = has_tls ? "https" : "http";
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_UNIX)
		return xasprintf("%s%s", unix_prefix, address->local.sun_path);
	if (address->any.sa_family == AF_INET)
		return xasprintf("%s://%s:%u", scheme,
				 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
				 ntohs(address->v4.sin_port));
	return xasprintf("%s://[%s]:%u", scheme,
			 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			 ntohs(address->v6.sin6_port));
}

static int open_socket(const union listener_address *address)
{
	return socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* A daemon that was killed leaves its socket behind. */
static int remove_stale_socket(const union listener_address *address)
{
	auto_close int probe = open_socket(address);
	struct stat status;

	if (lstat(address->local.sun_path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return -EEXIST;
	if (connect(probe, &address->any, sizeof(address->local)) < 0 && errno == ECONNREFUSED)
		unlink(address->local.sun_path);
	return 0;
}

static int bind_socket(int fd, const union listener_address *address, mode_t mode)
{
	if (address->any.sa_family != AF_UNIX) {
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
		/* [::] is every address, whatever net.ipv6.bindv6only says. */
		if (address->any.sa_family == AF_INET6)
			setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
		return bind(fd, &address->any, sizeof(*address)) < 0 ? -errno : 0;
	}

	mode_t mask = umask(~mode & ACCESSPERMS);
	int r = remove_stale_socket(address);

	if (r == 0 && bind(fd, &address->any, sizeof(address->local)) < 0)
		r = -errno;
	umask(mask);
	return r;
}

/* On a kernel without IPv6, every address is every one of IPv4. */
static union listener_address adapt_to_kernel(const union listener_address *address)
{
	if (address->any.sa_family != AF_INET6 || !IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr))
		return *address;

	auto_close int probe = open_socket(address);

	if (probe >= 0 || errno != EAFNOSUPPORT)
		return *address;
	return (union listener_address){ .v4 = { .sin_family = AF_INET,
						 .sin_port = address->v6.sin6_port } };
}

int listener_new(const union listener_address *address, struct listener_permissions permissions,
		 struct listener **out)
{
	union listener_address adapted = adapt_to_kernel(address);
	auto_close int fd = open_socket(&adapted);
	int r = fd < 0 ? -errno
		       : bind_socket(fd, &adapted,
				     permissions.mode ?: (permissions.has_group ? 0660 : 0600));

	if (r < 0)
		return r;

	scoped(listener) *listener = xcalloc(1, sizeof(*listener));
	socklen_t size = sizeof(listener->address);

	*listener = (struct listener){ take_fd(&fd), *address };
	if (permissions.has_group && lchown(address->local.sun_path, -1, permissions.group) < 0)
		return -errno;
	if (listen(listener->fd, SOMAXCONN) < 0 ||
	    getsockname(listener->fd, &listener->address.any, &size) < 0)
		return -errno;
	*out = take_ptr(listener);
	return 0;
}

void listener_free(struct listener *listener)
{
	if (!listener)
		return;
	if (listener->address.any.sa_family == AF_UNIX)
		unlink(listener->address.local.sun_path);
	fd_close(&listener->fd);
	free(listener);
}
