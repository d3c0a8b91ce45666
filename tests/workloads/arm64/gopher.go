// One goroutine computes, one asks the time, and one blocks in a system call.
package main

import (
	"fmt"
	"syscall"
	"time"
)

var sum int

//go:noinline
func leaf(value int) int {
	for i := 0; i < 100000; i++ {
		value = value*3 + i
	}
	return value
}

//go:noinline
func compute() {
	for {
		sum = leaf(sum)
	}
}

//go:noinline
func askTheTime(start time.Time) {
	for {
		sum = int(time.Since(start))
	}
}

//go:noinline
func block() {
	syscall.Read(0, make([]byte, 1))
}

func main() {
	go compute()
	go askTheTime(time.Now())
	fmt.Println("ready")
	block()
}
