/* The slow service of docs/slow-service.md. Its workers serve orders from a queue and look up
 * prices, and once a second another thread fetches new prices while it holds their lock. */
#include <sys/socket.h>

#include "workload.h"

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER,
		       prices_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_orders = PTHREAD_COND_INITIALIZER;
static int orders, supplier_fds[2];

static FRAME void look_up_price(void)
{
	pthread_mutex_lock(&prices_lock);
	burn();
	pthread_mutex_unlock(&prices_lock);
}

static FRAME void *serve_orders(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&queue_lock);
		while (!orders)
			pthread_cond_wait(&has_orders, &queue_lock);
		orders--;
		pthread_mutex_unlock(&queue_lock);
		look_up_price();
	}
	return unused;
}

static FRAME void ask_supplier(void)
{
	send_byte(supplier_fds[0]);
	receive_byte(supplier_fds[0]);
}

static FRAME void refresh_prices(void)
{
	pthread_mutex_lock(&prices_lock);
	ask_supplier();
	pthread_mutex_unlock(&prices_lock);
}

static FRAME void *keep_prices_fresh(void *unused)
{
	for (;; sleep_ns(SECOND))
		refresh_prices();
	return unused;
}

int main(void)
{
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, supplier_fds) == 0);
	if (!fork()) {
		close(supplier_fds[0]);
		for (pthread_setname_np(pthread_self(), "supplier");; send_byte(supplier_fds[1])) {
			receive_byte(supplier_fds[1]);
			sleep_ns(150 * MS + random() % (100 * MS));
		}
	}
	for (int i = 0; i < 16; i++)
		start_thread("worker", serve_orders, NULL);
	start_thread("refresher", keep_prices_fresh, NULL);
	for (;; sleep_ns(20 * MS)) {
		pthread_mutex_lock(&queue_lock);
		orders++;
		pthread_mutex_unlock(&queue_lock);
		pthread_cond_signal(&has_orders);
	}
}
