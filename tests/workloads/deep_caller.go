// Calls one function from goroutines whose stacks grow, and so are moved, while it is open.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
)

//go:noinline
func grow(depth int) int {
	var ballast [512]byte

	if depth == 0 {
		runtime.GC()
		return 1
	}
	ballast[depth] = 1
	return grow(depth-1) + int(ballast[depth])
}

func main() {
	fmt.Println("ready")
	for rounds := bufio.NewScanner(os.Stdin); rounds.Scan(); {
		results, calls := make(chan int), 0
		for i := 0; i < 5; i++ {
			go func() { results <- grow(99) }()
			calls += <-results
		}
		fmt.Printf("calls=%d\n", calls)
	}
}
