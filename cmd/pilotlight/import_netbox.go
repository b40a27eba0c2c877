package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/cert"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/netbox"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/server"
)

// netboxFlags are those of `import --netbox`.
type netboxFlags struct {
	server            netbox.Server
	selection         netbox.Selection
	tokenFile, caFile string
}

// add gives a command the flags, and lets --netbox take the place of its arguments.
func (n *netboxFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&n.server.URL, "netbox", "", "read the NetBox at this `URL`, with the token in $NETBOX_TOKEN")
	flags.StringArrayVar(&n.selection.Sites, "site", nil, "NetBox's devices at the site with this slug or `NAME`; may be repeated")
	flags.StringArrayVar(&n.selection.Racks, "rack", nil, "NetBox's devices in the rack with this `NAME`; may be repeated")
	flags.StringArrayVar(&n.selection.Tags, "tag", nil, "NetBox's devices with the tag of this slug or `NAME`; if repeated, with every one")
	flags.StringVar(&n.tokenFile, "token-file", "", "read NetBox's token from this `FILE`")
	flags.StringVar(&n.caFile, "ca-file", "", "also trust the authorities in this PEM `FILE` for NetBox")
	flags.BoolVar(&n.server.AllowHTTP, "allow-http", false, "send NetBox's token to another host unencrypted, if the URL is http://")

	fileArgs := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("netbox") {
			if len(args) > 0 || flags.Changed("format") {
				return errors.New("--netbox takes no FILE and no --format")
			}
			return nil
		}
		for _, name := range []string{"site", "rack", "tag", "token-file", "ca-file", "allow-http"} {
			if flags.Changed(name) {
				return fmt.Errorf("--%s needs --netbox URL", name)
			}
		}
		return fileArgs(cmd, args)
	}
}

func (n *netboxFlags) read(cmd *cobra.Command) (*rackfile.Imported, error) {
	n.server.Token = os.Getenv("NETBOX_TOKEN")
	if n.tokenFile != "" {
		raw, err := fileutil.ReadAtMost(n.tokenFile, 4096)
		if err != nil {
			// The path is left out, since it may be the token itself.
			return nil, fmt.Errorf("cannot read the file that --token-file names: %w", cmp.Or(errors.Unwrap(err), err))
		}
		n.server.Token = string(fileutil.Text(raw))
	}
	if strings.TrimSpace(n.server.Token) == "" {
		return nil, errors.New("no token for NetBox; set NETBOX_TOKEN, or name a file that holds it with --token-file")
	}
	if n.caFile != "" {
		raw, err := fileutil.ReadAtMost(n.caFile, 4<<20)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		authorities := fileutil.Text(raw)
		if _, err := cert.ParseCertsPEM(authorities); err != nil {
			return nil, fmt.Errorf("--ca-file: %s is not a file of certificates in PEM: %w", n.caFile, err)
		}
		n.server.Roots = download.HostRootsWith(authorities)
	}
	found, skipped, err := netbox.Read(cmd.Context(), n.server, n.selection)
	if err != nil {
		return nil, err
	}
	return rackfile.ImportHosts(found, skipped, server.RackChecks...)
}
