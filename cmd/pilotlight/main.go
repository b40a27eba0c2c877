// Pilotlight takes a rack of bare machines to Kubernetes. This one program is
// the daemon and its CLI, the agent on each node, and the cluster's controllers.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
)

// Exit codes, which scripts rely on.
const (
	exitFailed   = 1
	exitTimedOut = 2
	exitStuck    = 3
	exitDiffers  = 4
)

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

// softMemoryLimit keeps the process under 512 MiB. By default the garbage collector lets the heap
// double, which after a large rack file would be more than that.
const softMemoryLimit = 384 << 20

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills.
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int) {
	root := rootCommand(stdout)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if problems, ok := errors.AsType[inventory.Problems](err); ok && problems[0].File != "" {
		showProblems(stderr, problems)
		err = fmt.Errorf("%d problem(s) in the file; nothing was changed", problems.Errors())
	}
	for line := range strings.Lines("pilotlight: " + err.Error()) {
		term.Linef(stderr, "%s", strings.TrimSuffix(line, "\n"))
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return exitFailed
}

func rootCommand(stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "pilotlight",
		Short: "Take a rack of bare machines to Kubernetes, from one file",
		Example: "  pilotlight init --interface eth1\n" +
			"  pilotlight serve --interface eth1 --rack rack.yaml\n" +
			"  pilotlight wait\n" +
			"  pilotlight kubeconfig > rack.kubeconfig",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetOut(stdout)
	addGroup(root, "Write a rack file (no daemon needed):",
		initCommand(), scanCommand(), importCommand(), validateCommand(), renderCommand(), translateCommand(), schemaCommand())
	addGroup(root, "Run the appliance:", serveCommand(), doctorCommand(), tokenCommand(), assetsCommand(), bundleCommand(),
		backupCommand(), restoreCommand())
	addGroup(root, "Look at the rack:", machinesCommand(), statusCommand(), waitCommand(), explainCommand(), logsCommand(),
		discoveredCommand(), leasesCommand(), exportCommand(), supportBundleCommand())
	addGroup(root, "Work on the rack:", applyCommand(), installCommand(), approveCommand(), kubeconfigCommand(), platformCommand())
	addGroup(root, "Operate machines:", rebootCommand(), maintenanceCommand(), powerCommand(), consoleCommand(), locateCommand())
	addGroup(root, "Keep it running:",
		updatesCommand(), upgradeCommand(), replaceCommand(), removeCommand(), wipeCommand(), certsCommand(), snapshotsCommand())
	root.AddCommand(agentCommand(), controllerCommand(), versionCommand())
	addHelp(root)
	walk(root, addCommonCompletions)
	return root
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}
