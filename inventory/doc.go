// Package inventory says what a rack should be: the rack file's types, and how one is decoded.
// It also has the types that the API and its client show.
//
// Below it, rackfile validates a rack, plan says what a change means, lifecycle is what has
// happened to a machine, store keeps all of that, and protocol is what the daemon and its agents exchange.
package inventory
