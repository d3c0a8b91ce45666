// Adds C code to gopher.go's work, and Go code that C calls back.
package main

// void calledBack(void);
// static inline void spin(void) { for (volatile int i = 0; i < 300000; i++); calledBack(); }
import "C"

var sum int

//export calledBack
func calledBack() {
	for i := 0; i < 300000; i++ {
		sum += i
	}
}

func init() { extraWork = func() { C.spin() } }
