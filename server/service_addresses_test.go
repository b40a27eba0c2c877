package server

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"
)

func TestServiceAddressesThatOverlapAreRefused(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	const values = "\n  values:\n"
	withPool := func(addresses string) string { return values + "    metallb: {addresses: [" + addresses + "]}\n" }

	text, err := os.ReadFile(r.opts.RackFile)
	must(t, err)
	other := r.opts
	other.RackFile += ".other"
	write := func(addresses string) {
		must(t, os.WriteFile(other.RackFile, []byte(strings.Replace(string(text), values, withPool(addresses), 1)), 0o600))
	}

	write("192.0.2.240/28")
	_, err = ReadRackFile(other.RackFile)
	wantError(t, err, "192.0.2.240/28 overlaps network.subnets[0].gateway, 192.0.2.254")

	// Only the daemon knows its own address.
	const ofAppliance = "overlaps this host's address, 192.0.2.1"
	write("192.0.2.1/32")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	wantError(t, Run(ctx, other), ofAppliance)
	wantError(t, r.start().apply(values, withPool("192.0.2.1-192.0.2.5")), ofAppliance)
	must(t, r.apply(values, withPool("192.0.2.224/28")))
}
