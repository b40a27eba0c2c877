// Command lab proves Pilotlight on a virtual rack, by driving the built binary
// from outside as a user would. deploy/lab/README.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/accept"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/machine"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
)

var errUsage = errors.New(`choose a command:
  accept --pilotlight BINARY [--bundle FILE]              boot a bundle in QEMU, check the cluster and print a report
  bench --pilotlight BINARY [NAME...]                     measure the daemon beside its peers
  demo --pilotlight BINARY                                provision a virtual rack
  e2e --pilotlight BINARY [--hold] [--seed N] [NAME...]   run the end-to-end tests
  tools [NAME...]                                         print a directory with the programs that tests need`)

// errReported ends the lab with a failure that the user has read about already.
var errReported = errors.New("see above")

func main() {
	err := run(os.Args[1:])
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "lab:", err)
	}
	os.Exit(1)
}

func run(args []string) error {
	if len(args) == 0 {
		return errUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	syscall.Umask(0o022) // the modes of the lab's files end up in its images
	switch args[0] {
	case accept.Command:
		return acceptance(ctx, args[1:])
	case "bench":
		return benchmark(ctx, args[1:])
	case "demo":
		return demo(ctx, args[1:])
	case "e2e":
		return e2e(ctx, args[1:])
	case "tools":
		return printTools(ctx, args[1:])
	case sandbox.Command:
		return playInside(ctx)
	case machine.FirmwareCommand:
		return machine.Firmware(ctx)
	}
	return errUsage
}

func printTools(ctx context.Context, extra []string) error {
	dir, err := tools.Dir(ctx, append(extra, "coredns", "etcd", "kube-apiserver", "kubeadm", "kubectl")...)
	if err == nil {
		fmt.Println(dir)
	}
	return err
}
