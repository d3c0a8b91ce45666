/* Starts with the phase that mostly parses. */
#include "phases.h"

int main(void)
{
	run_phases(40);
}
