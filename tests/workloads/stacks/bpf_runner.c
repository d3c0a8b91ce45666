/* bpf_runner: spends its rounds in a BPF program of its own, which is attached to nothing. */
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "../workload.h"

static int load_countdown(void)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 2000 },
		{ .code = BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1 },
		{ .code = BPF_JMP | BPF_JNE | BPF_K, .off = -2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr request;

	request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	request.insns = (unsigned long)code;
	request.insn_cnt = sizeof(code) / sizeof(*code);
	request.license = (unsigned long)"Dual MIT/GPL";
	memcpy(request.prog_name, "countdown", sizeof("countdown"));
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

static FRAME void run_program(int program)
{
	static char packet[64];
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.test.prog_fd = program;
	request.test.data_in = (unsigned long)packet;
	request.test.data_size_in = sizeof(packet);
	request.test.repeat = 100;
	require(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request)) == 0);
}

int main(void)
{
	int program = load_countdown();

	require(program >= 0);
	announce_ready();
	for (;;) {
		long deadline_ns = await_cpu_deadline();

		while (cpu_ns() < deadline_ns)
			run_program(program);
		report_pid();
	}
}
