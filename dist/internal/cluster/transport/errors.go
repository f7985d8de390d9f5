package transport

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"sync"

	"google.golang.org/grpc/status"
)

// gRPC reports every failure to connect with the code Unavailable, and flattens its cause
// to text. So this file tells failures apart by watching the connection itself.

// Dial's errors match one of these under errors.Is, if they are of that kind.
var (
	// ErrUntrusted means that one side rejected the other's TLS, which waiting cannot cure.
	ErrUntrusted = errors.New("the TLS handshake was rejected")
	// ErrNoGreeting means that the server took the connection, but did not answer as a
	// gRPC server does. That is how one that demands TLS looks to a client without.
	ErrNoGreeting = errors.New("the server did not answer in gRPC")
)

// A dialError has a text for a person, and a kind for a program.
type dialError struct {
	text string
	kind error // It is nil if no connection was made.
}

func (e dialError) Error() string { return e.text }

func (e dialError) Unwrap() error { return e.kind }

// A dialWatcher follows the connection of one call of Dial. gRPC's goroutines call it.
type dialWatcher struct {
	onBytes func(sent, received int) // Unless it is nil, it is called whenever bytes arrive.

	mu        sync.Mutex
	connected bool
	rejection error // The error with which TLS was rejected, if it was.
}

func (w *dialWatcher) noteConnected() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.connected = true
}

// noteError takes an error of the TLS handshake, or of a read after it.
func (w *dialWatcher) noteError(err error) {
	if !isTLSRejection(err) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rejection = err
}

// explain turns gRPC's error into Dial's.
func (w *dialWatcher) explain(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.rejection != nil:
		return dialError{text: "authentication handshake failed: " + w.rejection.Error(), kind: ErrUntrusted}
	case w.connected:
		return dialError{text: Cause(err), kind: ErrNoGreeting}
	}
	return dialError{text: Cause(err)}
}

// isTLSRejection reports whether this side does not trust the server's certificate, the
// server does not speak TLS, or either side has sent an alert.
func isTLSRejection(err error) bool {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return true
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return true
	}
	// crypto/tls has no exported type for an alert on a TCP connection, only these two names.
	network, ok := errors.AsType[*net.OpError](err)
	return ok && (network.Op == "remote error" || network.Op == "local error")
}

// Cause returns the part of a gRPC error's text that a person needs.
func Cause(err error) string {
	text := status.Convert(err).Message()
	text = strings.TrimPrefix(text, "connection error: desc = ")
	text = strings.Trim(text, `"`)
	text = strings.TrimPrefix(text, "transport: ")
	return strings.TrimPrefix(text, "Error while dialing: ")
}
