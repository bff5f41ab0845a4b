// A program that uses most of WASI preview 1, and a heap that outgrows its first memory.
package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
)

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(5)
	}
}

func main() {
	switch rest := os.Args[2:]; os.Args[1] {
	case "echo":
		fmt.Println(os.Args[0], strings.Join(rest, "|"), os.Getenv("GREETING"), os.Getenv("PATH"))
	case "cat":
		input, err := io.ReadAll(os.Stdin)
		check(err)
		os.Stdout.Write(input)
	case "exit":
		code, _ := strconv.Atoi(rest[0])
		fmt.Fprint(os.Stderr, "bye")
		os.Exit(code)
	case "heap":
		var blocks [][]byte
		for i := range 40 {
			blocks = append(blocks, []byte(strings.Repeat("x", 1<<20)))
			fmt.Print(i % 10)
		}
		for _, block := range blocks {
			if !bytes.Equal(block, blocks[0]) {
				panic("a block was overwritten")
			}
		}
	case "files":
		check(os.Mkdir(rest[0]+"/new", 0o755))
		check(os.WriteFile(rest[0]+"/new/a", []byte(strings.Repeat("ab", 100_000)), 0o644))
		check(os.Rename(rest[0]+"/new/a", rest[0]+"/new/b"))
		entries, err := os.ReadDir(rest[0] + "/new")
		check(err)
		content, err := os.ReadFile(rest[0] + "/new/b")
		check(err)
		info, err := os.Stat(rest[0] + "/new/b")
		check(err)
		fmt.Println(entries[0].Name(), strings.Count(string(content), "ab"), info.Size())
	case "clock":
		began := time.Now()
		time.Sleep(20 * time.Millisecond)
		fmt.Println(time.Since(began) >= 20*time.Millisecond, began.Year() > 2024, rand.Text() != rand.Text())
	}
}
