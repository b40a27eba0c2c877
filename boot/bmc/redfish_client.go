package bmc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const serviceRoot = "/redfish/v1/"

// A request is tried again after retryPause times Target.Interval, which is 3 seconds.
const (
	retryPause = 3
	// busyWriteTries outlast the minute for which Dell's iDRAC10 refuses On after a power-off.
	busyWriteTries = 26
	// busyReadTries outlast the 20 seconds for which iDRAC9 reloads its data.
	busyReadTries = 10
)

// refusal is a BMC's answer that is no success.
type refusal struct {
	status int
	// said is the BMC's first message, fit to be shown.
	said string
	body []byte
}

func (e *refusal) Error() string {
	text := fmt.Sprintf("it answered %d %s", e.status, http.StatusText(e.status))
	if e.said != "" {
		text += fmt.Sprintf(": %q", e.said)
	}
	return text
}

func refusedWith(err error, statuses ...int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(statuses, refused.status)
}

func refusedFor(err error, messageID string) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && bytes.Contains(refused.body, []byte(messageID))
}

// busy reports whether the BMC did nothing, and may take the same request shortly.
func busy(err error) bool {
	return refusedWith(err, http.StatusServiceUnavailable) ||
		refusedFor(err, "ActionParameterValueConflict") && refusedWith(err, http.StatusConflict) || // iDRAC10, after a power-off.
		refusedFor(err, "SYS518") || // iDRAC9, while it reloads its data.
		refusedFor(err, "InvalidOperationForSystemState") // HPE's iLO, after a change of power.
}

func readTries(err error) int {
	switch {
	case busy(err):
		return busyReadTries
	case hungUp(err), refusedWith(err, http.StatusInternalServerError, http.StatusBadGateway):
		return 2
	}
	return 1
}

// writeTries never repeats a write that the BMC may have carried out.
func writeTries(err error) int {
	if busy(err) {
		return busyWriteTries
	}
	return 1
}

// retry calls try until it succeeds, or has been called as often as its error allows.
func (r *redfishSystem) retry(tries func(error) int, try func() error) error {
	err := try()
	for n := 1; err != nil && n < tries(err); n++ {
		select {
		case <-r.ctx.Done():
			return err
		case <-time.After(retryPause * r.target.Interval):
		}
		previous := err
		if err = try(); err != nil && expired(r.ctx) {
			return previous // It says what the time was spent on.
		}
	}
	return err
}

// send makes one request, and returns the answer's body and ETag.
func (r *redfishSystem) send(method, path, ifMatch string, body []byte) (answer []byte, etag string, err error) {
	address, err := r.address.Parse(path)
	if err != nil || path == "" {
		return nil, "", fmt.Errorf("it gives %q as a link", r.target.clean(path))
	}
	request, err := http.NewRequestWithContext(r.ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if ifMatch != "" {
		request.Header.Set("If-Match", ifMatch)
	}
	if path != serviceRoot {
		request.SetBasicAuth(r.target.BMC.Username, r.target.Password)
	}
	response, err := r.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, "", explainTransport(failed)
	} else if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return nil, "", errLogin
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, "", &refusal{response.StatusCode, r.target.clean(firstMessage(answer)), answer}
	}
	return answer, response.Header.Get("ETag"), err
}

func firstMessage(answer []byte) string {
	var body struct {
		Error struct {
			Message string
			Details []struct{ Message, MessageID string } `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(answer, &body) // A web server's own page has no message.
	if details := body.Error.Details; len(details) > 0 {
		return cmp.Or(details[0].Message, details[0].MessageID)
	}
	return body.Error.Message
}

// fetch reads a resource into document, and returns its ETag header.
func (r *redfishSystem) fetch(path string, document any) (etag string, err error) {
	var answer []byte
	err = r.retry(readTries, func() (err error) {
		answer, etag, err = r.send(http.MethodGet, path, "", nil)
		return err
	})
	if err == nil {
		err = json.NewDecoder(bytes.NewReader(answer)).Decode(document)
		if _, ok := errors.AsType[*json.SyntaxError](err); ok || errors.Is(err, io.EOF) {
			err = errors.New("its answer is not Redfish; try ipmi://")
		}
	}
	return etag, err
}

func get[T any](r *redfishSystem, path string) (document T, err error) {
	_, err = r.fetch(path, &document)
	return document, err
}

// etags are a resource's ETag, from the header and from the body. A BMC may give either, or two that differ.
type etags struct {
	header string
	Body   string `json:"@odata.etag"`
}

// ifMatches lists what to try as If-Match. Some BMCs demand the header, and some refuse the very tag that they gave:
// they compare a weak tag strongly, or want it without quotes, or take only "*" or, as Lenovo's XCC may, no tag at all.
func (e etags) ifMatches() (values []string) {
	tag := cmp.Or(e.header, e.Body)
	strong := strings.TrimPrefix(tag, "W/")
	for _, value := range []string{tag, cmp.Or(e.Body, tag), strong, strings.Trim(strong, `"`), "*", ""} {
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// write may give up on the ETag, since what is written depends on nothing
// that was read. A request that failed its precondition did nothing.
func (r *redfishSystem) write(method, path string, tags etags, document any) error {
	body, err := json.Marshal(document)
	if err != nil {
		return err
	}
	for _, ifMatch := range tags.ifMatches() {
		_, _, err = r.send(method, path, ifMatch, body)
		if !refusedWith(err, http.StatusPreconditionFailed, http.StatusPreconditionRequired) {
			break
		}
	}
	return err
}

// patch reads the ETag anew for each try, since a busy BMC is changing its resources.
func (r *redfishSystem) patch(path string, document any) error {
	return r.retry(writeTries, func() (err error) {
		var tags etags
		if tags.header, err = r.fetch(path, &tags); err != nil {
			return err
		}
		return r.write(http.MethodPatch, path, tags, document)
	})
}
