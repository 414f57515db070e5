package rpc

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync"
)

// tlsRecord is the most bytes that TLS seals, and writes, at a time.
const tlsRecord = 16 << 10

// secureConn is a TLS connection whose Close does not wait to say goodbye:
// frames show whether a stream is whole.
type secureConn struct {
	*tls.Conn
	raw *gatherer
}

func secure(conn net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) secureConn {
	raw := &gatherer{Conn: conn}
	return secureConn{side(raw, config), raw}
}

// handshake returns the name of whoever is at the other end, or closes the connection.
func (c secureConn) handshake(ctx context.Context) (string, error) {
	if err := c.HandshakeContext(ctx); err != nil {
		_ = c.Close()
		if _, stranger := errors.AsType[x509.UnknownAuthorityError](err); stranger {
			return "", ErrStranger
		}
		return "", err
	}
	return c.ConnectionState().PeerCertificates[0].Subject.CommonName, nil
}

func (c secureConn) Close() error { return c.raw.Close() }

// gather runs write, which writes size bytes to conn. If that is secure, their
// records leave in one system call, and so wake their reader once.
// Calls for one connection must not overlap.
func gather(conn net.Conn, size int, write func() error) error {
	if lent, ok := conn.(lentConn); ok {
		conn = lent.Conn
	}
	c, ok := conn.(secureConn)
	if !ok || size <= tlsRecord {
		return write()
	}
	buffer := gatherings.Get().(*bufio.Writer)
	defer gatherings.Put(buffer)
	defer buffer.Reset(nil)
	buffer.Reset(c.raw.Conn)
	c.raw.hold(buffer)
	return cmp.Or(write(), c.raw.release())
}

var gatherings = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, blockSize+tlsRecord) }}

// gatherer is a connection whose writes can be held back.
type gatherer struct {
	net.Conn
	mu   sync.Mutex // TLS also writes as it reads
	held *bufio.Writer
}

func (g *gatherer) hold(in *bufio.Writer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = in
}

func (g *gatherer) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held != nil {
		return g.held.Write(p)
	}
	return g.Conn.Write(p)
}

func (g *gatherer) release() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	held := g.held
	g.held = nil
	return held.Flush()
}
