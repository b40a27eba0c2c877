package scenario

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

var (
	//go:embed bond/groups.yaml
	bondGroups string
	//go:embed bond/machine.yaml
	bondMachine string
	//go:embed bond/site.bu
	bondSnippet string
)

const (
	storageVLAN = 100
	localText   = "from a file beside the snippet"
	remoteText  = "from the user's web server"
)

var (
	storage4  = netip.MustParseAddr("198.51.100.11")
	storage6  = netip.MustParseAddr("2001:db8:100::11")
	webServer = netip.AddrPortFrom(sandbox.Appliance.Addr(), 9001)
)

// bondFiles are what the user of the bond scenario writes.
type bondFiles struct {
	rack  *rack.Rack
	alice rack.Key // of the snippet's own user
}

func (f bondFiles) fill(text string) string {
	return strings.NewReplacer(
		"$VLAN", fmt.Sprint(storageVLAN), "$STORAGE4", storage4.String(), "$STORAGE6", storage6.String(),
		"$GREETER", standin.GreeterVersion, "$ALICE", f.alice.Public(),
		"$REMOTE_URL", "http://"+webServer.String()+"/remote", "$REMOTE_SUM", fmt.Sprintf("%x", sha256.Sum256([]byte(remoteText))),
	).Replace(text)
}

func (f bondFiles) write(m rack.Machine) error {
	_, err := f.rack.WriteFile("files/note.txt", localText)
	return errors.Join(err, f.writeSnippet("first edition"), f.rack.Edit(
		rack.AddSections(f.fill(bondGroups)),
		rack.AddLines(m, f.fill(bondMachine)),
	))
}

// changeInPlace serves the snippet's remote file again, since a change downloads all that an install would.
func (f bondFiles) changeInPlace(ctx context.Context, m rack.Machine) error {
	return inOrder(
		func() error { return upstream.ServeText(ctx, webServer, remoteText) },
		func() error { return f.writeSnippet("second edition") },
		func() error { return says(inPlace, "butane")(apply(ctx, f.rack)) },
		func() error {
			return awaitOutput(ctx, f.rack, m, 2*time.Minute, "second edition", "cat /etc/site/inline")
		},
	)
}

// writeSnippet writes a snippet that puts inline into /etc/site/inline.
func (f bondFiles) writeSnippet(inline string) error {
	_, err := f.rack.WriteFile("site.bu", strings.ReplaceAll(f.fill(bondSnippet), "$INLINE", inline))
	return err
}
