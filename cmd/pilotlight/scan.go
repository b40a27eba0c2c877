package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/host"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/scan"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/merge"
)

func scanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan ADDRESS...",
		Short: "Write rack-file entries from the machines' BMCs",
		Long: "Read each machine's MACs, serial and disks from its BMC, and write its entry. It needs no daemon, and changes nothing on a BMC. " +
			"An ADDRESS is a host, host:port, an https:// or ipmi:// URL, a range or a CIDR; " +
			fmt.Sprintf("together they may come to %d. ", scan.MaxAddresses) +
			"It shows the certificates, and asks before it sends the password to a host that no CA or pin has verified.",
		Example: "  pilotlight scan 192.0.2.11-50 --username root --password-env PW --into rack.yaml\n" +
			"  pilotlight scan 192.0.2.0/24 --username root --password-file pw --disk ssd",
		Args: cobra.MinimumNArgs(1),
	}
	var o scan.Options
	flags := cmd.Flags()
	flags.StringVar(&o.Username, "username", "", "the user at the BMCs")
	flags.StringVar(&o.PasswordEnv, "password-env", "", "the name of an environment variable that holds the password")
	flags.StringVar(&o.PasswordFile, "password-file", "", "a file that holds the password")
	flags.StringVar(&o.CAFile, "ca-file", "", "the authorities that sign the BMCs' certificates, in place of the system's")
	flags.DurationVar(&o.Timeout, "timeout", 10*time.Second, "how long a BMC may take over one answer, up to 20s")
	flags.StringVar(&o.Name, "name", "", "the machines' names, where {octet} is the end of the BMC's address and {n} its place in the list "+
		"(default: node{octet:03} if those differ, else node{n:02})")
	flags.StringVar(&o.Address, "address", "",
		"the first machine's address, or a pattern such as 192.0.2.{octet} (default: free ones in the subnet of --into)")
	flags.StringVar(&o.Group, "group", "scanned", "the machines' group, which holds the login")
	flags.StringVar(&o.Disk, "disk", "", "which of several disks to install to: any of nvme, ssd, hdd, a size, smallest and first, with commas")
	flags.StringVar(&o.NICs, "nics", "", "list only the ports whose name at the BMC, or MAC, matches this regular expression")
	controlPlanes := flags.Uint16("control-planes", 0,
		"how many control planes the rack should have (default: those it has, else 3, or 1 of fewer machines)")
	flags.StringVar(&o.Endpoint, "endpoint", "", "the Kubernetes API's address (default: a free one, if there are several control planes)")
	into := intoFlag(cmd)
	yesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if o.Username == "" || (o.PasswordEnv == "") == (o.PasswordFile == "") {
			return errors.New("give --username, and either --password-env or --password-file")
		}
		if o.ControlPlanes = -1; flags.Changed("control-planes") {
			o.ControlPlanes = int(*controlPlanes)
		}
		if o.Rack, o.RackPath = new(inventory.Rack), *into; *into != "" {
			// The file may well be valid only once it has the machines.
			unchecked := func(*inventory.Rack, map[string]bool) inventory.Problems { return nil }
			file, err := inventory.Rules{Validate: unchecked, SecretsOptional: true}.Read(*into)
			if err != nil {
				return err
			}
			o.Rack, o.WithPasswords, o.InUse = file.Rack, file.WithPasswords(), addressesInUse()
		}
		s, err := scan.New(args, o)
		if err != nil {
			return err
		}
		return runScan(cmd, s)
	}
	return cmd
}

// addressesInUse returns this host's own, its routers' and its neighbours'.
func addressesInUse() []netip.Addr {
	interfaces, _ := net.Interfaces() // They only improve a guess.
	return collect.Flat(interfaces, func(i net.Interface) []netip.Addr {
		network, _ := host.ReadNetwork(i.Name)
		return network.InUse
	})
}

func runScan(cmd *cobra.Command, s *scan.Scan) error {
	ctx := cmd.Context()
	if s.Probe(ctx); ctx.Err() != nil {
		return ctx.Err()
	}
	if err := confirmCertificates(cmd, s.Live()); err != nil {
		reportHosts(cmd, s.Hosts)
		return err
	}
	if s.Read(ctx); ctx.Err() != nil {
		return ctx.Err()
	}
	found, err := s.Entries()
	switch {
	case err != nil:
	case found == nil:
		err = errors.New("no machine was found")
	case s.RackPath != "":
		err = mergeInto(cmd, s.RackPath, found, merge.Options{DiskChosen: s.Disk != ""})
	default:
		_, err = cmd.OutOrStdout().Write(found)
	}
	if err == nil {
		for _, note := range s.Notes(someOf) {
			term.Linef(cmd.ErrOrStderr(), "%s", note)
		}
	}
	if failed := reportHosts(cmd, s.Hosts); failed > 0 && err == nil {
		return fmt.Errorf("%d BMC(s) failed, and %d were read; mend those, and scan again", failed, len(s.Live()))
	}
	return err
}

func confirmCertificates(cmd *cobra.Command, hosts []*scan.Host) error {
	if len(hosts) == 0 {
		return nil
	}
	t := term.NewTable(cmd.ErrOrStderr())
	t.Header("BMC", "VERIFIED BY", "CERTIFICATE (SHA-256)", "SUBJECT")
	for _, h := range hosts {
		switch subject := fmt.Sprintf("%.64s", h.Subject); {
		case !h.Verified:
			t.Row(h.BMC.Address, "nothing", cmp.Or(h.Fingerprint, "none: IPMI gives whoever answers a hash of the password"), subject).
				Paint(1, term.Yellow)
		case h.BMC.Fingerprint != "":
			t.Row(h.BMC.Address, "its pin", h.Fingerprint, subject)
		default:
			t.Row(h.BMC.Address, "a CA", h.Fingerprint, subject)
		}
	}
	unverified := collect.Count(hosts, func(h *scan.Host) bool { return !h.Verified })
	if err := t.Flush(); err != nil || unverified == 0 {
		return err
	}
	return confirm(cmd, fmt.Sprintf("Send the password to the %d host(s) that nothing has verified, and trust them from now on?", unverified),
		"no password was sent")
}

// reportHosts gives each failure a line, and the gaps in ranges two at most.
func reportHosts(cmd *cobra.Command, hosts []*scan.Host) (failed int) {
	for _, why := range []error{bmc.ErrSilent, bmc.ErrNotRedfish} {
		if absent := collect.Filter(hosts, func(h *scan.Host) bool { return h.Absent() && errors.Is(h.Err, why) }); len(absent) > 0 {
			term.Linef(cmd.ErrOrStderr(), "Skipped %s: %v", someOf(collect.Map(absent, func(h *scan.Host) string { return h.BMC.Address })), why)
		}
	}
	for _, h := range hosts {
		if h.Err != nil && !h.Absent() {
			term.Linef(cmd.ErrOrStderr(), "%s: %v", h.BMC.Address, h.Err)
			failed++
		}
	}
	return failed
}
