// Package crash keeps a crash from passing for a result. Go ends a panic or a
// fatal error with the status 2, which plan gives for harmless changes. A
// program that imports this package dies of SIGABRT instead, which a shell
// reports as 134.
package crash

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"syscall"
)

// This runs before the packages that allocate much, so that it covers them too.
func init() {
	debug.SetTraceback("crash")
	// A core dump would hold decrypted secrets. Linux ignores the limit when it pipes
	// a dump to a program, and the filter then leaves the memory out.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})  // lowering a limit cannot fail
	_ = os.WriteFile("/proc/self/coredump_filter", []byte("0"), 0) // only Linux has it
	if os.Getpid() == 1 {
		os.Exit(runAsChild())
	}
}

// runAsChild runs the program again, and returns the status as a shell would.
// A container's first process cannot kill itself with a signal, and Go then exits 2 after all.
func runAsChild() int {
	program, err := os.Executable()
	if err != nil {
		fmt.Fprintln(os.Stderr, "coppice cannot find its own program:", err)
		return 1
	}
	child := &exec.Cmd{Path: program, Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	if err := child.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "coppice cannot start:", err)
		return 1
	}
	go forward(signals, child.Process)
	_ = child.Wait() // the state says how it ended
	if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return child.ProcessState.ExitCode()
}

// forward passes signals on. A terminal sends Ctrl-C to the child itself, which would take a second one for an order to stop at once.
func forward(signals <-chan os.Signal, child *os.Process) {
	terminal, err := os.Open("/dev/tty")
	hasTerminal := err == nil
	if hasTerminal {
		_ = terminal.Close() // nothing was written
	}
	for s := range signals {
		if s != syscall.SIGINT || !hasTerminal {
			_ = child.Signal(s) // it may have ended
		}
	}
}
