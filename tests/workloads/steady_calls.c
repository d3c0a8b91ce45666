/* Makes the same calls for as long as it lives, so that a capture needs no cue. */
#include "workload.h"

static volatile int is_leap_day;

static FRAME void till_add_item(void)
{
	__asm__ volatile("");
}

static FRAME void till_refund(void)
{
	puts("refund");
}

static FRAME void till_serve_customer(void)
{
	for (int i = 0; i < 3; i++)
		till_add_item();
	sleep_ns(10 * MS);
	__asm__ volatile("");
}

static FRAME void *keep_shop(void *unused)
{
	for (;;) {
		till_serve_customer();
		if (is_leap_day)
			till_refund();
	}
	return unused;
}

static FRAME void *restock(void *unused)
{
	for (;;) {
		till_add_item();
		sleep_ns(20 * MS);
	}
	return unused;
}

int main(void)
{
	start_thread("cashier", keep_shop, NULL);
	start_thread("stocker", restock, NULL);
	announce_ready();
	for (;;) {
		sleep_ns(await_round());
		report_pid();
	}
}
