package main

import (
	"log/slog"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/host"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server"
)

func serveCommand() *cobra.Command {
	opts := server.Options{Version: version()}
	logFormat, logLevel := "text", "info"
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long:  "Run the daemon: fetch what the rack needs, netboot and install its machines, and build the cluster.",
		Example: "  pilotlight serve --interface eth1 --rack rack.yaml\n" +
			"  pilotlight serve --interface eth1 --offline --log-format json --log-level warn",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := host.CheckNotOwnedByService(opts.DataDir); err != nil {
				return err
			}
			var level slog.Level
			_ = level.UnmarshalText([]byte(logLevel)) // The flag takes only the names of levels.
			settings := &slog.HandlerOptions{Level: level}
			if logFormat == "json" {
				opts.Log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), settings))
			} else {
				opts.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), settings))
			}
			return server.Run(cmd.Context(), opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.DataDir, "data-dir", inventory.DefaultDataDir, "where the inventory, keys and assets are kept")
	flags.StringVar(&opts.Interface, "interface", "", "the network interface on which to answer machines (default: none)")
	flags.TextVar(&opts.Address, "address", netip.Addr{},
		"the `address` on --interface that machines call (default: the one last used, else the first in the rack's subnets)")
	flags.StringVar(&opts.RackFile, "rack", "", "a rack file to apply at the start (default: keep the stored rack)")
	flags.BoolVar(&opts.Prune, "prune", false, "let the --rack file drop installed machines that are not retired")
	flags.StringVar(&opts.Listen, "listen", inventory.DefaultListen, "the address of the status page and API; TLS unless it is loopback")
	flags.StringVar(&opts.IPXEDir, "ipxe-dir", "", "a directory of iPXE binaries (default: the pinned release, else the system's)")
	flags.StringVar(&opts.PKIDir, "pki-dir", "",
		"your own certificate authorities for a new cluster, laid out as in /etc/kubernetes/pki (default: generate them)")
	flags.BoolVar(&opts.Offline, "offline", false, "contact no upstream server; use only stored assets and bundles")
	choiceFlag(cmd, &logFormat, "log-format", "", "the format of the log, on standard error", "text", "json")
	choiceFlag(cmd, &logLevel, "log-level", "", "the lowest level that is logged", "debug", "info", "warn", "error")
	return cmd
}
