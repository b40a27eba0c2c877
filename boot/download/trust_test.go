package download

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAnAuthorityIsTrustedOnlyWhileItIsListed(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	client := NewUpstreamClient().HTTP
	get := func(ctx context.Context) error {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		response, err := client.Do(request)
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	if err := get(Trusting(t.Context(), []string{authority})); err != nil {
		t.Error(err)
	}
	for _, others := range [][]string{nil, {"another"}} {
		if get(Trusting(t.Context(), others)) == nil {
			t.Errorf("with %q, the server is still trusted", others)
		}
	}
}
