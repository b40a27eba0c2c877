package operatorapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2/humatest"

	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func TestTheErrorsOfABodyAreCapped(t *testing.T) {
	_, api := humatest.New(t)
	route(api, http.MethodPost, "/renew", "Renew", func(context.Context, *withBody[wire.RenewRequest]) (nothing, error) {
		return nothing{}, nil
	})
	var body strings.Builder
	for i := range 500 {
		fmt.Fprintf(&body, `, "unknown%d": 1`, i)
	}
	answer := api.Post("/renew", strings.NewReader(`{"machines": []`+body.String()+"}"))
	text := answer.Body.String()
	if answer.Code != http.StatusUnprocessableEntity || len(text) > 32<<10 || !strings.Contains(text, "400 more") {
		t.Errorf("got %d, with %d bytes: %.200s", answer.Code, len(text), text)
	}
}
