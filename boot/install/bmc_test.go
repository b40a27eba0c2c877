package install

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/bougou/go-ipmi"
)

type lanChannels map[uint8][]byte

func (c lanChannels) GetLanConfigParamFor(_ context.Context, channel uint8, param ipmi.LanConfigParameter) error {
	if c[channel] == nil {
		return errors.New("invalid data field in request")
	}
	return param.Unpack(c[channel])
}

func TestOnlyAddressesThatTellBMCsApartAreReported(t *testing.T) {
	bmc := lanChannels{2: {0, 0, 0, 0}, 3: {192, 0, 2, 9}, 4: {169, 254, 0, 1}, 5: {192}, 8: {192, 0, 2, 9}, 11: {198, 51, 100, 9}}
	if got := fmt.Sprint(lanAddresses(t.Context(), bmc)); got != "[192.0.2.9 198.51.100.9]" {
		t.Errorf("got %s", got)
	}
}
