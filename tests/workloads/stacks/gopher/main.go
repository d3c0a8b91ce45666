// Spins under an inlined call, in the rounds that workload.h describes.
// Tests find the lines that they expect by the comments.
package main

import (
	"fmt"
	"os"
	"syscall"
)

//go:noinline
func leaf(sum int) int {
	for i := 0; i < 1000000; i++ {
		sum ^= sum<<1 + i
	}
	return sum
}

func inlined(sum int) int {
	return leaf(sum) + 1 // inlined's call
}

//go:noinline
func outer(sum int) int {
	return inlined(sum) + 1 // outer's call
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	fmt.Println("ready")
	for {
		var seconds float64
		if _, err := fmt.Scan(&seconds); err != nil {
			return
		}
		for start := cpuSeconds(); cpuSeconds() < start+seconds; {
			outer(1) // main's call
			visitC()
		}
		fmt.Printf("pid=%d\n", os.Getpid())
	}
}
