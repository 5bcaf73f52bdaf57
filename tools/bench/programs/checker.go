// Runs Go's type checker on a faulty file, and panics in its callback, or at once with "early".
package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"runtime"
	"syscall"
	"time"
)

const source = `package p; func f() { for { if true { _ = func() int { return 1 + (2 * g()) } } } }`

func block() {
	runtime.LockOSThread()
	for {
		syscall.Pause()
	}
}

func main() {
	if os.Args[1] == "early" {
		panic("early")
	}
	for i := 0; i < 8; i++ {
		go block()
	}
	time.Sleep(200 * time.Millisecond)
	files := token.NewFileSet()
	file, _ := parser.ParseFile(files, "p.go", source, 0)
	var counts map[string]int
	config := types.Config{Error: func(problem error) { counts[problem.Error()]++ }}
	config.Check("p", files, []*ast.File{file}, nil)
}
