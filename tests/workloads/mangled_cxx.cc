/* Spins in a C++ function whose symbol is mangled. */
#include "workload.h"

namespace geometry
{
template <typename T> struct Mesh {
	FRAME void refine(long deadline_ns)
	{
		burn_until_cpu(deadline_ns);
	}
};
} // namespace geometry

int main()
{
	announce_ready();
	for (;;) {
		long deadline_ns = await_cpu_deadline(), start_ns = cpu_ns();

		geometry::Mesh<double>().refine(deadline_ns);
		printf("cpu_ns=%ld\n", cpu_ns() - start_ns);
	}
}
