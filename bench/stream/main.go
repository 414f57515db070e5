// Command stream copies stdin to stdout through one TLS connection on loopback.
package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	if err := stream(os.Stdout, os.Stdin); err != nil {
		log.Fatal(err)
	}
}

func stream(to io.Writer, from io.Reader) error {
	config, err := selfSigned()
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	if err != nil {
		return err
	}
	var sender errgroup.Group
	sender.Go(func() error {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		return errors.Join(copyBlocks(conn, from), conn.Close(), listener.Close())
	})
	conn, err := tls.Dial("tcp", listener.Addr().String(), config)
	if err != nil {
		return err
	}
	if err := copyBlocks(to, conn); err != nil {
		return err
	}
	return sender.Wait()
}

// copyBlocks hides ReadFrom and WriteTo, which would use smaller buffers.
func copyBlocks(to io.Writer, from io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 256<<10))
	return err
}

// selfSigned returns a configuration for both ends.
func selfSigned() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{"stream"}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(signed)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: private}}, RootCAs: roots, ServerName: "stream",
	}, nil
}
