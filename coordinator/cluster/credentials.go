package cluster

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"

	"gomr/internal/rpc"
)

const (
	credentialsVersion = 1
	maxCredentials     = 1 << 20
	// maxAddresses bounds those of the head. A host of containers may have thousands.
	maxAddresses = 16
	// clientName is the name in every client's certificate.
	clientName = "client"
)

// credentials is a credentials file. The package's comment specifies it.
type credentials struct {
	Version     int      `json:"version"`
	Cluster     string   `json:"cluster"`
	Addresses   []string `json:"addresses"`
	Authority   []byte   `json:"authority"`
	Certificate []byte   `json:"certificate"`
	Key         []byte   `json:"key"`
}

func (c *credentials) forCalls() *rpc.Credentials {
	return &rpc.Credentials{Authority: c.Authority, Certificate: c.Certificate, Seed: c.Key}
}

func readCredentials(path string) (*credentials, error) {
	content, err := readAtMost(path, maxCredentials)
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the credentials file %s: %w", path, onPath.Err)
	}
	return parseCredentials(path, content)
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit))
}

func parseCredentials(path string, content []byte) (*credentials, error) {
	const wayOut = "`gomr cluster status` on the head's machine names the file to copy"
	if !bytes.Contains(content, []byte(`"version"`)) {
		return nil, fmt.Errorf("%s is not a credentials file; --cluster takes a cluster's name or its credentials, and %s", path, wayOut)
	}
	var c credentials
	err := decodeVersioned(path, content, credentialsVersion, &c)
	if err == nil {
		err = c.check()
	}
	switch {
	case isNewer(err):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("the credentials file %s is damaged (%w); %s", path, err, wayOut)
	}
	return &c, nil
}

// check finds here what the head could only refuse without a reason.
func (c *credentials) check() error {
	if len(c.Addresses) == 0 || len(c.Addresses) > maxAddresses {
		return fmt.Errorf("it must have 1 to %d addresses", maxAddresses)
	}
	for _, address := range c.Addresses {
		if host, _, err := net.SplitHostPort(address); err != nil || host == "" {
			return fmt.Errorf("the address %.100q is not HOST:PORT", address)
		}
	}
	authority, authorityErr := x509.ParseCertificate(c.Authority)
	own, ownErr := x509.ParseCertificate(c.Certificate)
	switch {
	case authorityErr != nil || ownErr != nil || len(c.Key) != ed25519.SeedSize:
		return errors.New("a certificate or the key cannot be read")
	case authority.CheckSignatureFrom(authority) != nil || own.CheckSignatureFrom(authority) != nil ||
		!ed25519.NewKeyFromSeed(c.Key).Public().(ed25519.PublicKey).Equal(own.PublicKey):
		return errors.New("its certificates and its key do not agree")
	}
	return nil
}

// publish writes the credentials of a head at these addresses. It keeps the key that
// is there if that is still good, so that the file changes only when it must.
func (f folder) publish(name string, authority *rpc.Authority, addresses []string) error {
	issued, err := authority.Issue(clientName)
	if err != nil {
		return err
	}
	if old, err := readCredentials(f.path(credentialsFile)); err == nil && bytes.Equal(old.Authority, issued.Authority) {
		issued = old.forCalls()
	}
	return f.write(credentialsFile, encode(credentials{
		Version: credentialsVersion, Cluster: name, Addresses: addresses,
		Authority: issued.Authority, Certificate: issued.Certificate, Key: issued.Seed,
	}))
}
