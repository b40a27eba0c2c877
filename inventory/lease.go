package inventory

import (
	"errors"
	"time"
)

// LeaseTime is how long a client may use an address without asking again.
const LeaseTime = 12 * time.Hour

// Reasons why a client gets no address.
var (
	ErrNoAddress    = errors.New("no address to give")
	ErrPoolFull     = errors.New("the pool is full")
	ErrWrongAddress = errors.New("not the client's address")
)
