package main

import (
	"fmt"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server"
)

func doctorCommand() *cobra.Command {
	var opts server.Options
	var program string
	var upstream bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this host can serve the rack",
		Long: "Check the interface, the ports, other DHCP servers, the clock, the disk and the assets, whether or not the daemon runs. " +
			"Nothing is changed. The exit status is 1 if a check fails.",
		Example: "  pilotlight doctor --interface eth1 --rack rack.yaml\n" +
			"  pilotlight doctor --upstream\n" +
			"  pilotlight doctor --interface eth1 --rack rack.yaml --settings dnsmasq > pilotlight.conf",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("settings") {
				text, err := server.DHCPSettings(cmd.Context(), opts, program)
				fmt.Fprint(cmd.OutOrStdout(), text)
				return err
			}
			diagnose := server.Diagnose
			if upstream {
				diagnose = server.DiagnoseUpstreams
			}
			diagnosis, err := diagnose(cmd.Context(), opts)
			if err != nil {
				return err
			}
			return showDiagnosis(cmd, diagnosis)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Interface, "interface", "", "the network interface on which machines are answered; it is probed for DHCP servers")
	flags.TextVar(&opts.Address, "address", netip.Addr{}, "the daemon's `address`, if serve is to be given --address")
	flags.StringVar(&opts.RackFile, "rack", "", "the rack file (default: the running daemon's rack)")
	flags.StringVar(&opts.DataDir, "data-dir", inventory.DefaultDataDir, "the daemon's data directory")
	flags.StringVar(&opts.IPXEDir, "ipxe-dir", "", "the daemon's directory of iPXE binaries, if serve is to be given --ipxe-dir")
	flags.StringVar(&program, "settings", "", "check nothing, and print only the settings for dnsmasq, kea or dhcpd")
	flags.BoolVar(&upstream, "upstream", false, "check instead that the download servers have all that the rack needs")
	formatFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("settings", "output")
	cmd.MarkFlagsMutuallyExclusive("upstream", "settings")
	cmd.MarkFlagsMutuallyExclusive("upstream", "interface")
	return cmd
}

func showDiagnosis(cmd *cobra.Command, d server.Diagnosis) error {
	err := show(cmd, d, func(t *term.Table) {
		for _, check := range d.Checks {
			t.Row(string(check.Result), check.Name, check.Message)
		}
	})
	if len(d.Settings) > 0 && !wantsData(cmd) {
		fmt.Fprintln(cmd.OutOrStdout(), "\nFor dhcp: none, --settings dnsmasq, kea or dhcpd prints what the site's DHCP server needs.")
	}
	if err == nil && d.Failures > 0 {
		return fmt.Errorf("%d check(s) failed", d.Failures)
	}
	return err
}
