/* bulky [MILLISECONDS]: spins for that much CPU time and exits, or else in rounds. It has an unwind
 * table of 13 MB, and at the far end of that a function with a frame of 192 KB, under which it
 * spins. Tests copy the file, and change the numbers that are marked here. */
#include "../workload.h"

void call_with_frame(long duration_ns, void (*function)(long));

__asm__(".pushsection .text.bulk, \"ax\"\n"
	".cfi_startproc\n"
	/* Marked: where rbx is saved, which is a part of every rule below. */
	".cfi_escape 0x83, 0x7f, 0x83, 0x7e, 0x83, 0x7d, 0x83, 0x02\n"
	".rept 650000\n"
	".long 0xcccccccc\n"
	".cfi_adjust_cfa_offset 8\n"
	".endr\n"
	".cfi_endproc\n"
	".p2align 16\n"
	".type call_with_frame, @function\n"
	"call_with_frame:\n"
	".cfi_startproc\n"
	/* Marked: the size of the frame. */
	"sub $0x30238, %rsp\n"
	".cfi_def_cfa_offset 0x30240\n"
	"call *%rsi\n"
	"add $0x30238, %rsp\n"
	".cfi_def_cfa_offset 8\n"
	"ret\n"
	".cfi_endproc\n"
	".size call_with_frame, . - call_with_frame\n"
	".popsection\n");

static FRAME void spin(long duration_ns)
{
	for (long deadline_ns = cpu_ns() + duration_ns; cpu_ns() < deadline_ns;)
		for (int i = 0; i < 4; i++)
			burn();
}

int main(int argc, char **argv)
{
	if (argc == 2) {
		call_with_frame(strtol(argv[1], NULL, 10) * MS, spin);
		return 0;
	}
	announce_ready();
	for (;;) {
		call_with_frame(await_round(), spin);
		report_pid();
	}
}
