#include "tracer.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "table_fixture.h"

struct traced_mapping {
	uint64_t start, end, offset;
	char *path;
	struct tabled_file *file;
};

struct tracer {
	int memory_fd;
	ARRAY(struct traced_mapping) mappings;
	struct stack_copy stack;
	char bytes[16384];
};

static struct tabled_file *open_mapped(const char *path)
{
	if (strcmp(path, "[vdso]") != 0)
		return tabled_file_open(path, NULL);

	auto_close int fd = objects_open_vdso();
	auto_free char *copy = xasprintf("/proc/self/fd/%d", fd);

	return tabled_file_open(copy, NULL);
}

static const struct traced_mapping *find_mapping(struct tracer *tracer, pid_t tid, uint64_t pc)
{
	array_foreach(mapping, &tracer->mappings)
		if (mapping->start <= pc && pc < mapping->end)
			return mapping;

	auto_free char *name = xasprintf("/proc/%d/maps", tid);
	FILE *maps = fopen(name, "re");
	struct traced_mapping *found = NULL;

	for (char line[512]; maps && !found && fgets(line, sizeof(line), maps);) {
		char *rest, *path = strpbrk(line, "/[");
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		if (!path || pc < start || pc >= end || rest[3] != 'x')
			continue;
		path[strcspn(path, "\n")] = '\0';
		found = array_extend(&tracer->mappings, 1);
		*found = (struct traced_mapping){ start, end, strtoull(rest + 5, NULL, 16),
						  xstrdup(path), open_mapped(path) };
	}
	if (maps)
		fclose(maps);
	return found;
}

static bool read_registers(pid_t tid, struct walk *walk)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){ &r, sizeof(r) }) < 0)
		return false;
#if UNWIND_ARM64
	*walk = (struct walk){ .pc = r.pc, .known = UINT32_MAX };
	memcpy(walk->registers, &r, sizeof(walk->registers));
#else
	*walk = (struct walk){ .registers = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp,
					      r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14,
					      r.r15 },
			       .pc = r.rip,
			       .known = UINT16_MAX };
#endif
	return true;
}

static void copy_stack(struct tracer *tracer, uint64_t address)
{
	ssize_t size =
		pread(tracer->memory_fd, tracer->bytes, sizeof(tracer->bytes), (off_t)address);

	tracer->stack = (struct stack_copy){ address, tracer->bytes, size < 0 ? 0 : size };
}

static void unwind(struct tracer *tracer, struct walk walk, struct traced_stop *stop)
{
	const size_t red_zone = 128;
	enum walk_end end = WALK_GOES_ON;

	stop->sp = walk.registers[UNWIND_SP];
	copy_stack(tracer, stop->sp - red_zone);
	memcpy(&stop->top_word, tracer->bytes + red_zone, sizeof(stop->top_word));
	while (end == WALK_GOES_ON && stop->count < COUNT_OF(stop->frames)) {
		const struct traced_mapping *mapping = find_mapping(tracer, stop->tid, walk.pc);
		uint64_t missing;

		if (!mapping)
			return;

		uint64_t offset = walk_lookup_pc(&walk) - mapping->start + mapping->offset;
		struct unwind_rule rule = unwinder_find_rule(&mapping->file->table, offset);

		stop->frames[stop->count++] =
			(struct traced_frame){ walk.pc, mapping->path, offset };
		if (rule.kind == UNWIND_NONE)
			return;
		end = unwinder_step(&walk, &rule, &tracer->stack, &missing);
		if (missing) {
			copy_stack(tracer, missing);
			end = unwinder_step(&walk, &rule, &tracer->stack, &missing);
		}
	}
	stop->is_whole = end == WALK_ROOT;
}

static pid_t start_traced(const char *program)
{
	pid_t pid = fork();

	if (pid == 0) {
		setpgid(0, 0);
		dup2(open("output", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDOUT_FILENO);
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execle(program, program, NULL, (char *[]){ NULL });
		_exit(127);
	}
	assert_int_equal(waitid(P_PID, pid, &(siginfo_t){}, WSTOPPED | WEXITED | WNOWAIT), 0);
	assert_int_equal(ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL),
			 0);
	return pid;
}

void trace_program(const char *program, bool is_stepping, trace_callback *callback, void *context)
{
	pid_t pid = start_traced(program);
	auto_free char *memory = xasprintf("/proc/%d/mem", pid);
	struct tracer tracer = { .memory_fd = open(memory, O_RDONLY | O_CLOEXEC) };
	int status;

	for (pid_t tid; (tid = waitpid(-pid, &status, __WALL)) > 0;) {
		struct traced_stop stop = { .tid = tid, .signal = WSTOPSIG(status) };
		struct walk walk;

		if (!WIFSTOPPED(status) || !read_registers(tid, &walk))
			continue;
		unwind(&tracer, walk, &stop);
		if (stop.signal == SIGTRAP || stop.signal == SIGSTOP)
			stop.signal = 0;
		ptrace(is_stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, tid, 0,
		       callback(&stop, context));
	}
	array_foreach(mapping, &tracer.mappings) {
		free(mapping->path);
		tabled_file_free(mapping->file);
	}
	array_free(&tracer.mappings);
	fd_close(&tracer.memory_fd);
	assert_int_equal(status, 0);
}
