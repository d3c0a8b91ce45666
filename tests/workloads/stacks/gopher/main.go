// Spins under an inlined call, in the rounds that workload.h describes.
// Tests find the lines that they expect by the comments.
package main

import (
	"fmt"
	"os"
	"time"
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

func main() {
	fmt.Println("ready")
	for {
		var seconds float64
		if _, err := fmt.Scan(&seconds); err != nil {
			return
		}
		for start := time.Now(); time.Since(start).Seconds() < seconds; {
			outer(1) // main's call
			visitC()
		}
		fmt.Printf("pid=%d\n", os.Getpid())
	}
}
