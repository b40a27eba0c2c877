package bridge

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
)

// routeProtocol marks a route as ours, across restarts: `ip route show proto 112`.
// The kernel's list of routing protocols leaves the number free.
const routeProtocol netlink.RouteProtocol = 112

// syncRoutes keeps one route to each peer's pods, through the peer. It never
// changes a route that something else made.
func syncRoutes(peers []member, cluster netip.Prefix, log *slog.Logger) error {
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err != nil {
		return fmt.Errorf("list routes: %w", err)
	}
	var errs []error
	for _, peer := range peers {
		if err := peer.within(cluster); err != nil {
			errs = append(errs, err)
		} else if err := routeTo(peer, routes, log); err != nil {
			errs = append(errs, fmt.Errorf("route to %s on node %s: %w", peer.pods, peer.name, err))
		}
	}
	for _, route := range routes {
		if route.Protocol != routeProtocol || slices.ContainsFunc(peers, func(p member) bool { return leadsTo(route, p.pods) }) {
			continue
		}
		if err := netlink.RouteDel(&netlink.Route{Dst: route.Dst, Protocol: routeProtocol}); err != nil {
			errs = append(errs, fmt.Errorf("remove the route to %s: %w", route.Dst, err))
			continue
		}
		log.Info("removed a route", "pods", route.Dst.String())
	}
	return errors.Join(errs...)
}

func routeTo(peer member, routes []netlink.Route, log *slog.Logger) error {
	// Of the routes to one destination, the kernel lists first the one that it uses.
	if i := slices.IndexFunc(routes, func(r netlink.Route) bool { return leadsTo(r, peer.pods) }); i >= 0 {
		switch current := routes[i]; {
		case current.Gw.Equal(peer.address.AsSlice()):
			return nil
		case current.Protocol != routeProtocol:
			return fmt.Errorf("something else has added a route there that avoids %s; remove it", peer.address)
		}
	}
	err := netlink.RouteReplace(&netlink.Route{Dst: ipNet(peer.pods), Gw: peer.address.AsSlice(), Protocol: routeProtocol})
	if errors.Is(err, syscall.ENETUNREACH) {
		return fmt.Errorf("%s is not on one of this node's links, which the bridge network needs", peer.address)
	} else if err != nil {
		return err
	}
	log.Info("added a route", "node", peer.name, "pods", peer.pods.String(), "via", peer.address.String())
	return nil
}

func leadsTo(route netlink.Route, pods netip.Prefix) bool {
	return route.Dst.String() == pods.String()
}
