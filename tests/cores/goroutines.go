// Dies in the way that its argument names.
package main

import (
	"os"
	"runtime/debug"
)

type account struct{ balance int }

var missing *account

func storeInline() {
	missing.balance = 1 // at: storeInline
}

//go:noinline
func storeNil() {
	storeInline() // at: storeNil
}

//go:noinline
func recurse(depth int) int {
	return recurse(depth+1) + 1
}

//go:noinline
func misbehave(how string) {
	if how == "nil" {
		storeNil() // at: misbehave
	}
	debug.SetMaxStack(8 << 10)
	recurse(0)
}

func main() {
	misbehave(os.Args[1])
}
