// Dies in C, on the thread's own stack.
package main

/*
__attribute__((noinline)) static void store_in_c(volatile int *target) { *target = 1; }
*/
import "C"

//go:noinline
func callC() {
	C.store_in_c(nil)
}

func main() {
	callC()
}
