package bridge

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
)

// Offsets in the IPv4 header.
const (
	sourceOffset      = 12
	destinationOffset = 16
)

// With br_netfilter, multicast between pods on the bridge passes postrouting too.
var multicast = netip.MustParsePrefix("224.0.0.0/4")

// syncMasquerade gives the node's address to packets that leave the cluster's
// pod range. The bridge plugin's ipMasq knows only this node's range, and would
// hide pods from the pods of other nodes.
func syncMasquerade(cluster netip.Prefix, log *slog.Logger) error {
	table := &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "pilotlight-bridge"}
	chain := &nftables.Chain{
		Table:    table,
		Name:     "postrouting",
		Type:     nftables.ChainTypeNAT,
		Hooknum:  nftables.ChainHookPostrouting,
		Priority: nftables.ChainPriorityNATSource,
	}
	rule := &nftables.Rule{
		Table:    table,
		Chain:    chain,
		UserData: userdata.AppendString(nil, userdata.TypeComment, "leaving "+cluster.String()),
		Exprs: slices.Concat(
			matchAddress(sourceOffset, expr.CmpOpEq, cluster),
			matchAddress(destinationOffset, expr.CmpOpNeq, cluster),
			matchAddress(destinationOffset, expr.CmpOpNeq, multicast),
			// Random ports keep simultaneous connections from racing for the same one.
			[]expr.Any{&expr.Masq{FullyRandom: true}},
		),
	}

	conn, err := nftables.New()
	if err != nil {
		return fmt.Errorf("open nftables: %w", err)
	}
	// Every commit makes kube-proxy's own transaction start again, so look first.
	if have, err := conn.GetRules(table, chain); err == nil && len(have) == 1 && bytes.Equal(have[0].UserData, rule.UserData) {
		return nil
	}
	// One transaction replaces the table. Adding it first lets the deletion always succeed.
	conn.AddTable(table)
	conn.DelTable(table)
	conn.AddTable(table)
	conn.AddChain(chain)
	conn.AddRule(rule)
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("write nftables table %s: %w", table.Name, err)
	}
	log.Info("masquerading what leaves the pod range", "pods", cluster.String())
	return nil
}

func matchAddress(offset uint32, op expr.CmpOp, p netip.Prefix) []expr.Any {
	network := ipNet(p)
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: network.Mask, Xor: make([]byte, 4)},
		&expr.Cmp{Register: 1, Op: op, Data: network.IP},
	}
}
