package rack

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// Token returns the operator API's token, with which the lab makes every call.
func (r *Rack) Token() (string, error) {
	token, err := os.ReadFile(r.path("data/admin.token"))
	return strings.TrimSpace(string(token)), err
}

// Metrics returns the daemon's metrics, as Prometheus would read them.
func (r *Rack) Metrics(ctx context.Context) (string, error) {
	page, err := r.read(ctx, "/metrics")
	return string(page), err
}

// Call makes any request of the operator API. The status is 0 if no whole answer came.
func (r *Rack) Call(ctx context.Context, method, resource, body string) (status int, answer []byte) {
	response, answer, err := r.request(ctx, method, "/api/v1/"+resource, body)
	if err != nil {
		return 0, nil
	}
	return response.StatusCode, answer
}

// get decodes a resource of the operator API into result.
func (r *Rack) get(ctx context.Context, resource string, result any) error {
	body, err := r.read(ctx, "/api/v1/"+resource)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, result)
}

func (r *Rack) read(ctx context.Context, path string) ([]byte, error) {
	response, answer, err := r.request(ctx, http.MethodGet, path, "")
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	return answer, err
}

// request returns a response whose body has been read and closed.
func (r *Rack) request(ctx context.Context, method, path, body string) (none http.Response, answer []byte, err error) {
	token, err := r.Token()
	if err != nil {
		return none, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+OperatorAddress+path, strings.NewReader(body))
	if err != nil {
		return none, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return none, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return *response, answer, err
}
