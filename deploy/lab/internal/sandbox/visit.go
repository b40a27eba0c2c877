package sandbox

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// ThreadNetwork is the calling thread's network namespace.
const ThreadNetwork = "/proc/thread-self/ns/net"

// Inside runs open in another network namespace, where the sockets that it opens stay.
func Inside(network *os.File, open func() error) error {
	return Visit(func() error { return unix.Setns(int(network.Fd()), unix.CLONE_NEWNET) }, open)
}

// Visit runs f on a thread that enter has moved to another network namespace.
// The thread comes back: were it left to die, so would the servers that it started.
func Visit(enter, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(ThreadNetwork)
	if err != nil {
		return err
	}
	defer home.Close()
	if err := enter(); err != nil {
		return err
	}
	defer func() {
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(err) // any goroutine could run on this thread next
		}
	}()
	return f()
}
