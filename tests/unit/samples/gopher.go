// Stops at one place and prints the runtime's own account of its stack. Then it works for a while
// under a profiling timer, in the parts of the runtime that switch stacks.
package main

import (
	"fmt"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

var (
	extraWork = func() {}
	garbage   [1024][]*int
)

func init() { runtime.LockOSThread() }

//go:noinline
func stop() {
	syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGUSR2)
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Printf("%s %s:%d\n", frame.Function, frame.File, frame.Line)
	}
}

func inner() { stop() }

func middle() { inner() }

//go:noinline
func recurse(depth int, leaf func()) int {
	if depth == 0 {
		leaf()
		return 0
	}
	return recurse(depth-1, leaf) + 1
}

func main() {
	recurse(2, func() { middle() })

	const profilingTimer = 2
	period := syscall.Timeval{Usec: 1000}
	timer := [2]syscall.Timeval{period, period}
	syscall.Syscall(syscall.SYS_SETITIMER, profilingTimer, uintptr(unsafe.Pointer(&timer)), 0)
	done := make(chan bool)
	var usage syscall.Rusage
	for ; usage.Utime.Nano()+usage.Stime.Nano() < 1e9; syscall.Getrusage(0, &usage) {
		go recurse(100, func() {
			for i := range garbage {
				garbage[i] = make([]*int, time.Now().Nanosecond()%64)
			}
			extraWork()
			done <- true
		})
		<-done
	}
}
