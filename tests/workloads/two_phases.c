/* A service whose work changes from one round to the next, for the web page's tests. Odd rounds
 * parse orders. Even rounds print invoices, while one thread holds a lock that another wants, and a
 * third has names that look like HTML. One more is always idle. */
#include <sys/epoll.h>

#include "workload.h"

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t ledger_taken;

static FRAME long parse_orders(long duration_ns)
{
	return burn_cpu(duration_ns);
}

static FRAME long print_invoices(long duration_ns)
{
	return burn_cpu(duration_ns); /* <b>the hot line</b> */
}

static FRAME void *audit_ledger(void *duration_ns)
{
	pthread_mutex_lock(&ledger);
	pthread_barrier_wait(&ledger_taken);
	sleep_ns(*(long *)duration_ns);
	pthread_mutex_unlock(&ledger);
	return NULL;
}

static FRAME void *post_payment(void *unused)
{
	pthread_barrier_wait(&ledger_taken);
	pthread_mutex_lock(&ledger);
	pthread_mutex_unlock(&ledger);
	return unused;
}

/* Without debug information, only its symbol names it. */
void call_as_html(void (*function)(void));
__asm__(".pushsection .text.html, \"ax\"\n"
	".type \"<img src=x onerror=alert(1)>\", %function\n"
	"\"<img src=x onerror=alert(1)>\":\n"
	".globl call_as_html\n"
	"call_as_html:\n"
	".cfi_startproc\n"
#ifdef __x86_64__
	"push %rax\n.cfi_adjust_cfa_offset 8\n"
	"call *%rdi\n"
	"pop %rax\n.cfi_adjust_cfa_offset -8\n"
#else
	"str x30, [sp, -16]!\n.cfi_adjust_cfa_offset 16\n.cfi_offset 30, -16\n"
	"blr x0\n"
	"ldr x30, [sp], 16\n.cfi_adjust_cfa_offset -16\n.cfi_restore 30\n"
#endif
	"ret\n"
	".cfi_endproc\n"
	".size \"<img src=x onerror=alert(1)>\", . - call_as_html\n"
	".popsection");

static FRAME void spin_and_sleep(void)
{
	burn_cpu(100 * MS);
	sleep_ns(50 * MS);
}

static void *run_as_html(void *unused)
{
	pthread_setname_np(pthread_self(), "<img src=y>");
	call_as_html(spin_and_sleep);
	return unused;
}

static void *await_customers(void *unused)
{
	for (;;)
		epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1);
	return unused;
}

static FRAME long second_phase(long duration_ns)
{
	long hold_ns = duration_ns / 2;
	pthread_t threads[] = { start_thread("auditor", audit_ledger, &hold_ns),
				start_thread("cashier", post_payment, NULL),
				start_thread("<img src=y>", run_as_html, NULL) };
	long spent_ns = print_invoices(duration_ns);

	for (size_t i = 0; i < sizeof(threads) / sizeof(threads[0]); i++)
		pthread_join(threads[i], NULL);
	return spent_ns;
}

int main(void)
{
	pthread_barrier_init(&ledger_taken, NULL, 2);
	start_thread("doorman", await_customers, NULL);
	announce_ready();
	for (;;) {
		printf("cpu_ns=%ld\n", parse_orders(await_round()));
		printf("cpu_ns=%ld\n", second_phase(await_round()));
	}
}
