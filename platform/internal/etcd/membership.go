package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

var errNoQuorum = errors.New("no other member of etcd answers for a quorum")

// roll is the members, as one that has a quorum lists them.
type roll []*etcdserverpb.Member

func (c Client) roll(ctx context.Context) (roll, error) {
	list, err := c.etcd.MemberList(ctx)
	if err != nil {
		return nil, errNoQuorum
	}
	return list.Members, nil
}

// at returns nil if there is no member there.
func (r roll) at(addr netip.Addr) *etcdserverpb.Member {
	for _, member := range r {
		if slices.Contains(member.PeerURLs, protocol.EtcdPeerURL(addr)) {
			return member
		}
	}
	return nil
}

// poll counts the voters but one, which may be nil, and those of them that answer now.
func (c Client) poll(ctx context.Context, r roll, but *etcdserverpb.Member) (voters, healthy int) {
	for _, member := range r {
		if member == but || member.IsLearner {
			continue
		}
		if voters++; len(member.ClientURLs) > 0 && c.answers(ctx, member.ClientURLs[0]) {
			healthy++
		}
	}
	return voters, healthy
}

func (c Client) answers(ctx context.Context, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, err := c.etcd.Status(ctx, url)
	return err == nil && len(status.Errors) == 0
}

// CanSpare returns nil if etcd keeps its quorum while the member at addr is down, and still counts.
func (c Client) CanSpare(ctx context.Context, addr netip.Addr) error {
	r, err := c.roll(ctx)
	if err != nil {
		return err
	}
	member := r.at(addr)
	voters, healthy := c.poll(ctx, r, member)
	if member != nil && !member.IsLearner {
		voters++
	}
	if healthy <= voters/2 {
		return fmt.Errorf("only %d other(s) of etcd's %d members answer", healthy, voters)
	}
	return nil
}

// CanLose returns nil if etcd keeps its quorum once the member at addr has been removed.
func (c Client) CanLose(ctx context.Context, addr netip.Addr) error {
	r, err := c.roll(ctx)
	if err != nil {
		return err
	}
	if voters, healthy := c.poll(ctx, r, r.at(addr)); healthy <= voters/2 {
		return fmt.Errorf("only %d of etcd's %d other members answer, which is no quorum", healthy, voters)
	}
	return nil
}

// Remove takes out the member at addr, if there is one and [Client.CanLose] agrees.
func (c Client) Remove(ctx context.Context, addr netip.Addr) error {
	r, err := c.roll(ctx)
	if err != nil || r.at(addr) == nil {
		return err
	}
	if err := c.CanLose(ctx, addr); err != nil {
		return err
	}
	return c.remove(ctx, r.at(addr))
}

func (c Client) remove(ctx context.Context, member *etcdserverpb.Member) error {
	// etcd itself refuses a removal that would cost it its quorum.
	if _, err := c.etcd.MemberRemove(ctx, member.ID); err != nil {
		return fmt.Errorf("remove the etcd member %s: %w", member.PeerURLs, err)
	}
	return nil
}

// MakeRoom removes what would keep a control plane from joining a stacked etcd:
// the member that it was in an earlier attempt or install; any learner, of which
// etcd allows one; and any member that is not to be kept, since etcd adds none
// while another is down. No other join may be under way.
func (c Client) MakeRoom(ctx context.Context, addr netip.Addr, keep func(name string) bool) error {
	r, err := c.roll(ctx)
	for _, member := range r {
		if err == nil && (member.IsLearner || !keep(member.Name) || member == r.at(addr)) {
			err = c.remove(ctx, member)
		}
	}
	return err
}

// Admit makes a place for a machine at addr that has no data, and returns the
// members that it must be told of. It begins as a learner, which counts for no quorum.
func (c Client) Admit(ctx context.Context, name string, addr netip.Addr) (map[string]netip.Addr, error) {
	r, err := c.roll(ctx)
	if err != nil {
		return nil, err
	}
	place := r.at(addr)
	// One that has run, and lost its data, has forgotten its votes and must not cast them again.
	if place != nil && len(place.ClientURLs) > 0 {
		if err := c.remove(ctx, place); err != nil {
			return nil, err
		}
		place = nil
	}
	if place == nil {
		added, err := c.etcd.MemberAddAsLearner(ctx, []string{protocol.EtcdPeerURL(addr)})
		if err != nil {
			return nil, fmt.Errorf("add it to etcd: %w", err)
		}
		r = added.Members
	}
	members := map[string]netip.Addr{name: addr}
	for _, member := range r {
		peer, err := netip.ParseAddrPort(strings.TrimPrefix(member.PeerURLs[0], "https://"))
		if err != nil {
			return nil, fmt.Errorf("the etcd member %x was not made by Pilotlight: %w", member.ID, err)
		} else if peer.Addr() != addr {
			members[fmt.Sprintf("%x", member.ID)] = peer.Addr() // One that has not started has no name.
		}
	}
	return members, nil
}

// Promote gives the member at addr its vote. It fails until that has caught up.
func (c Client) Promote(ctx context.Context, addr netip.Addr) error {
	r, err := c.roll(ctx)
	if member := r.at(addr); member != nil && member.IsLearner {
		_, err = c.etcd.MemberPromote(ctx, member.ID)
	}
	return err
}
