/* A plain C program with markers, and with symbols that look like functions and are not. */
#define _SDT_HAS_SEMAPHORES 1
#include <setjmp.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

unsigned short shop_sold_semaphore __attribute__((section(".probes")));
unsigned short shop_opened_semaphore __attribute__((section(".probes")));
static jmp_buf way_out;

FUNCTION int work_plain(int n)
{
	STAP_PROBE1(shop, sold, n);
	return 3 * n;
}
int work_alias_of_plain(int n) __attribute__((alias("work_plain")));

FUNCTION static void work_static(void)
{
	STAP_PROBE1(shop, sold, 0);
	usleep(5000);
}

FUNCTION int work_with_callback(int (*callback)(int))
{
	return callback(1) + 1;
}

FUNCTION int work_with_cold_part(int n)
{
	if (n > 9)
		abort();
	return n;
}

static int (*pick(void))(int)
{
	return work_plain;
}
#ifndef NO_IFUNC
int picked(int n) __attribute__((ifunc("pick")));
#endif

#define ASSEMBLY(name, body)                                                                       \
	".type " name ", @function\n" name ": .cfi_startproc\n" body "\n.cfi_endproc\n"            \
	".size " name ", . - " name "\n"

__asm__(".text\n" ASSEMBLY("spin", "decl %edi; jnz spin; ret"));
__asm__(ASSEMBLY("vector_first", "vpbroadcastb %esi, %ymm16; after_vector: ret"));
__asm__(ASSEMBLY("vector_then_loop", "vpxor %ymm0, %ymm0, %ymm0; 1: decl %edi; jnz 1b; ret"));
__asm__(ASSEMBLY("outer", "nop; .type inside, @function; inside: ret"));
__asm__(ASSEMBLY("halved.part.0", "ret"));
__asm__(ASSEMBLY("copied.constprop.0", "ret") ASSEMBLY("copied", "call copied.constprop.0; ret"));
__asm__(ASSEMBLY("passes_on", "jmp _setjmp@PLT"));
__asm__(".type bare, @function; bare: nop; .type inside_bare, @function; inside_bare: ret\n"
	".size bare, 2");
__asm__(".data; .type in_data, @function; in_data: ret; .text");

int main(void)
{
	STAP_PROBE(shop, opened);
	if (!setjmp(way_out))
		work_static();
	return work_with_callback(work_plain) + work_with_cold_part(1);
}
