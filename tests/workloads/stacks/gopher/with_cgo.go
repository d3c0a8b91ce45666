package main

/*
static __attribute__((noipa)) void spin_in_c(void)
{
	for (int i = 0; i < 2000000; i++)
		__asm__ volatile("");
}
*/
import "C"

//go:noinline
func visitC() {
	C.spin_in_c()
}
