package protocol

import (
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// An agent serves its journal through two calls, which are apart from its reports and steps.
const (
	// LogRequestPath answers GET from an enrolled agent with a [LogRequest] as soon as there is one, or after MaxWait with an empty one.
	LogRequestPath = "/machine/v1/logs/request"
	// LogChunkPath takes a [LogChunk], and answers with a [LogReceipt] once the reader has taken it. So a slow reader slows the agent.
	LogChunkPath = "/machine/v1/logs/chunk"

	// MaxLogChunkBytes of text stay within MaxRequestBytes when they are encoded.
	MaxLogChunkBytes = 64 << 10
	// LogHeartbeat is how often a quiet log sends an empty chunk, by which each side learns that the other has gone.
	LogHeartbeat = time.Second
)

// LogRequest asks an agent for a part of its journal.
type LogRequest struct {
	ID    string             `json:"id,omitempty"`
	Query inventory.LogQuery `json:"query,omitzero"`
}

// LogChunk is the next piece of the answer to a [LogRequest]. It may end within a line.
type LogChunk struct {
	ID   string `json:"id"`
	Text []byte `json:"text,omitempty"`
	// Last ends the log, which is complete unless there is an Error.
	Last  bool   `json:"last,omitempty"`
	Error string `json:"error,omitempty"`
}

// LogReceipt says what has become of a chunk. One that is neither taken nor told to stop is to be sent again.
type LogReceipt struct {
	Taken bool `json:"taken,omitempty"`
	// Stop means that the reader has gone.
	Stop bool `json:"stop,omitempty"`
}
