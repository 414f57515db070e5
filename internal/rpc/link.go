// Package rpc makes calls over one link: HTTP/1.1 with msgpack bodies, on
// streams that yamux multiplexes.
//
// A call is a POST of one message. Its response is any number of events and
// then a reply or an error, so a response that was cut is never taken for a
// whole one. Calls are independent: one that is not being read holds up only
// its own handler.
//
// A link is any [io.ReadWriteCloser] whose Close ends a Read or Write in
// progress. Nothing here has a time limit, so a link outlasts the suspension
// of either end.
package rpc

import (
	"io"
	"math"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// pathPrefix starts the path of every call, and holds the version of the framing.
const pathPrefix = "/v1/"

func linkConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = math.MaxInt64 // 0 would expire at once
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.LogOutput = io.Discard
	return config
}

// longAgo is a deadline that ends whatever waits on it.
func longAgo() time.Time { return time.Unix(1, 0) }

// clientConn is a yamux stream whose Close also ends its reads, as net/http
// expects. The stream's own Close ends only its writes.
type clientConn struct{ net.Conn }

func (c clientConn) Close() error {
	_ = c.SetDeadline(longAgo()) // cannot fail on a yamux stream
	return c.Conn.Close()
}
