package power

import (
	"errors"
	"strconv"
	"testing"
)

func TestConsolesAreLimited(t *testing.T) {
	var open consoles
	claims := make([]*consoleClaim, maxConsoles)
	for i := range claims {
		name := strconv.Itoa(i)
		claims[i] = &consoleClaim{released: make(chan struct{}), end: func(error) { open.release(name, claims[i]) }}
		if err := open.claim(name, claims[i], false); err != nil {
			t.Fatal(err)
		}
	}
	if err := open.claim("0", new(consoleClaim), true); err != nil {
		t.Errorf("taking one over needs no more room, but got %v", err)
	}
	if err := open.claim("another", new(consoleClaim), true); !errors.Is(err, ErrTooManyConsoles) {
		t.Errorf("got %v", err)
	}
	open.release("1", claims[1])
	if err := open.claim("another", new(consoleClaim), false); err != nil {
		t.Error(err)
	}
}
