/* Throws through a function, on every other call. */
#include <stdexcept>

#include "workload.h"

FRAME static void fail_if_odd(int number)
{
	if (number % 2)
		throw std::runtime_error("odd");
}

FRAME int pass_through(int number)
{
	fail_if_odd(number);
	return number;
}

int main()
{
	announce_ready();
	for (;;) {
		int caught = 0;

		await_round();
		for (int i = 0; i < 200; i++) {
			try {
				pass_through(i);
			} catch (const std::runtime_error &) {
				caught++;
			}
		}
		printf("caught=%d\n", caught);
	}
}
