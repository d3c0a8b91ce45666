#include "collector/probe/binary.h"

#include <elf.h>
#include <errno.h>

#include "collector/probe/refusal.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

static int refuse_file(const char *name, int error, struct buffer *problem)
{
	switch (-error) {
	case ENOENT:
		return refusal_add(
			problem, -EINVAL,
			strchr(name, '/')
				? "There is no file \"%.300s\"."
				: "There is no \"%.300s\" on PATH, among the libraries or in the working directory; give its path.",
			name);
	case ENOEXEC:
		return refusal_add(problem, -EINVAL, "%.300s is damaged, or too large to be read.",
				   name);
	case ESTALE:
		return refusal_add(problem, error, "%.300s changed while it was being read.", name);
	case ETIMEDOUT:
		return refusal_add(problem, error, "Reading %.300s took too long.", name);
	case EACCES:
	case EISDIR:
	case ELOOP:
	case ENAMETOOLONG:
	case ENOTDIR:
		return refusal_add(problem, -EINVAL, "Cannot read %.300s: %s.", name,
				   strerror(-error));
	default:
		return refusal_add(problem, error, "Cannot read %.300s: %s.", name,
				   strerror(-error));
	}
}

static int refuse_kind(const struct binary *binary, bool wants_functions, struct buffer *problem)
{
	static const char *const kinds[] = {
		[FILE_OTHER] = "no ELF program or library",
		[FILE_SCRIPT] = "a script",
		[FILE_BYTECODE] = "an archive or bytecode",
	};

	return refusal_add(problem, -EINVAL, "%.300s is %s, and %s.", binary->name,
			   kinds[binary->file.facts.kind],
			   wants_functions
				   ? BINARY_NOT_COUNTED
				   : "only native code, such as an interpreter's, has markers");
}

int binary_new(struct objects *objects, const char *name, const char *glob, struct binary **out,
	       struct buffer *problem)
{
	scoped(binary) *binary = xcalloc(1, sizeof(*binary));
	struct located_file *file = &binary->file;
	struct object_info info;

	binary->name = name;
	file->fd = file->root_fd = -1;

	int r = objects_locate(objects, name, file);

	if (r < 0)
		return refuse_file(name, r, problem);
	if (file->facts.kind != FILE_ELF)
		return refuse_kind(binary, glob, problem);

	struct object_source source = { file->fd, file->root_fd, file->facts.path };

	r = objects_identify(objects, &source, &info)
		    ?: objects_find_sites(objects, &source, &info, glob, &binary->sites);
	if (r < 0)
		return refuse_file(name, r, problem);
	if (binary->sites.summary.machine != OWN_MACHINE)
		return refusal_add(
			problem, -EINVAL,
			"%.300s is not a 64-bit program or library for this machine's CPU.", name);
	*out = take_ptr(binary);
	return 0;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	fd_close(&binary->file.fd);
	fd_close(&binary->file.root_fd);
	object_sites_clear(&binary->sites);
	free(binary);
}

static void add_implementations(const struct binary *binary, const char *name,
				struct buffer *problem)
{
	ARRAY(const char *) own = { 0 };

	array_foreach(hint, &binary->sites.hints)
		if (strstr(*hint, name))
			array_push(&own, *hint);
	buffer_printf(problem, "; probe the one that a CPU profile shows, %s",
		      own.count ? "among " : "which may take the file's debug symbols");
	for (size_t i = 0; i < own.count; i++)
		refusal_add_item(problem, own.items[i], i, own.count);
	array_free(&own);
}

const char *binary_describe_fault(enum site_fault fault)
{
	static const char *const faults[FAULT_COUNT] = {
		[FAULT_RESOLVER] =
			"its symbol is an IFUNC, which only picks an implementation when the file is loaded",
		[FAULT_PART] =
			"the compiler has inlined its start, so no one place sees every call",
		[FAULT_NO_ENTRY] = "its symbol is not the start of a function",
		[FAULT_INSTRUCTION] =
			"the kernel cannot safely probe the instructions that it starts with",
		[FAULT_NO_NOP] = "its note does not point to a nop in the code",
		[FAULT_SEMAPHORE] = "its semaphore is not an aligned place in writable data",
	};

	return faults[fault];
}

int binary_refuse_site(const struct binary *binary, const struct object_site *site,
		       struct buffer *problem)
{
	refusal_add(problem, 0, "Cannot probe %.300s in %.300s, since %s", site->name, binary->name,
		    binary_describe_fault(site->facts.fault));
	if (site->facts.fault == FAULT_RESOLVER)
		add_implementations(binary, site->name, problem);
	return refusal_add(problem, -EINVAL, ".");
}
