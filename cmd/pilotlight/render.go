package main

import (
	"encoding/json"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server"
)

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render NAME -f FILE",
		Short: "Print the Ignition config of a machine's disk, with no daemon and no network",
		Long: "Print the Ignition config that an install would write to a machine's disk, without the appliance's CA. It needs no daemon " +
			"and no network. It assumes that the machine boots by its first MAC, and uses a pool's first address in place of a lease.",
		Example: "  pilotlight render cp1 -f rack.yaml",
	}
	oneArgument(cmd, namesInRackFile)
	appliance := cmd.Flags().IP("appliance", nil, "the appliance's address (default: the first address of the first subnet)")
	return withRackFile(cmd, func(rack *inventory.Rack, args []string) error {
		addr, _ := netip.AddrFromSlice(*appliance)
		config, err := server.Render(rack, args[0], addr.Unmap())
		if err != nil {
			return err
		}
		return printData(cmd, "json", json.RawMessage(config))
	})
}

func namesInRackFile(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if file, err := server.ReadRackFileWithoutSecrets(cmd.Flag("file").Value.String()); err == nil {
		names = collect.Map(file.Rack.Machines, func(m inventory.Machine) string { return m.Name })
	}
	return offer(names, nil, typed)
}
