package rpc

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"
)

// Credentials let their holder prove its name to others that have theirs from
// the same [Authority], and check those others' names.
type Credentials struct {
	// Authority and Certificate are X.509 certificates in DER.
	Authority, Certificate []byte
	// Seed is the secret of the certificate's Ed25519 key.
	Seed []byte
}

// Authority issues credentials. Its key is never sent.
type Authority struct {
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

// HeadName is the name in the credentials of a standing cluster's head, which
// its callers ask for. An agent's id has a #, and so cannot pass for it.
const HeadName = "head"

// ErrStranger says that the other end's credentials are from another authority.
var ErrStranger = errors.New("the certificate of the other end is not of this run or cluster")

// serverName is the host name in every certificate. The holder's own name, which
// need not be fit for DNS, is the common name.
const serverName = "agent.gomr"

// issueTime is when every certificate is issued and checked, so that no host's
// clock matters. Credentials are of use only while others of their authority are.
func issueTime() time.Time { return time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC) }

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: issueTime().Add(-time.Hour),
		NotAfter:  issueTime().Add(time.Hour),
	}
}

// NewAuthority returns an authority that no one trusts yet.
func NewAuthority() (*Authority, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	own := template("gomr " + rand.Text())
	own.IsCA, own.BasicConstraintsValid, own.MaxPathLenZero, own.KeyUsage = true, true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, own, own, public, key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &Authority{certificate: certificate, key: key}, nil
}

const authorityVersion = 1

type storedAuthority struct {
	Version           int
	Certificate, Seed []byte
}

// Marshal returns the authority with its secret key, in the form that the package's comment gives.
func (a *Authority) Marshal() []byte {
	data, _ := json.Marshal(storedAuthority{authorityVersion, a.certificate.Raw, a.key.Seed()}) // these types cannot fail
	return append(data, '\n')
}

// ParseAuthority is the reverse of [Authority.Marshal].
func ParseAuthority(data []byte) (*Authority, error) {
	var stored storedAuthority
	err := json.Unmarshal(data, &stored)
	if stored.Version > authorityVersion {
		return nil, fmt.Errorf("the authority is in version %d of its format, and this gomr reads version %d; use a newer gomr", stored.Version, authorityVersion)
	}
	if err != nil || stored.Version != authorityVersion || len(stored.Seed) != ed25519.SeedSize {
		return nil, errors.New("the authority is damaged: it is not in gomr's format")
	}
	key := ed25519.NewKeyFromSeed(stored.Seed)
	certificate, err := x509.ParseCertificate(stored.Certificate)
	if err != nil || certificate.CheckSignatureFrom(certificate) != nil || !key.Public().(ed25519.PublicKey).Equal(certificate.PublicKey) {
		return nil, errors.New("the authority is damaged: its certificate and its key do not agree")
	}
	return &Authority{certificate: certificate, key: key}, nil
}

// Issue returns new credentials for name.
func (a *Authority) Issue(name string) (*Credentials, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	holder := template(name)
	holder.DNSNames = []string{serverName}
	holder.KeyUsage = x509.KeyUsageDigitalSignature
	holder.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	der, err := x509.CreateCertificate(rand.Reader, holder, a.certificate, public, a.key)
	if err != nil {
		return nil, err
	}
	return &Credentials{Authority: a.certificate.Raw, Certificate: der, Seed: key.Seed()}, nil
}

// Identity is credentials that are ready for use.
type Identity struct {
	config *tls.Config
}

// Load checks the credentials' form.
func (c *Credentials) Load() (*Identity, error) {
	authority, err := x509.ParseCertificate(c.Authority)
	if err != nil {
		return nil, fmt.Errorf("bad credentials: %w", err)
	}
	if len(c.Seed) != ed25519.SeedSize {
		return nil, errors.New("bad credentials: the key has the wrong size")
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(authority)
	return &Identity{&tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{c.Certificate}, PrivateKey: ed25519.NewKeyFromSeed(c.Seed)}},
		RootCAs:                     trusted,
		ServerName:                  serverName,
		ClientCAs:                   trusted,
		ClientAuth:                  tls.RequireAndVerifyClientCert,
		Time:                        issueTime,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}}, nil
}

// handshakeTime bounds a TLS handshake, and the dialling before it.
const handshakeTime = 10 * time.Second

// Connect returns a connection by mutual TLS, over one of dial's, to the holder of
// name and no one else. That the other end refuses this one shows at the first Read.
func (i *Identity) Connect(ctx context.Context, name string, dial Dial) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	raw, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := secure(raw, tls.Client, i.config)
	found, err := conn.handshake(ctx)
	if err != nil {
		return nil, err
	}
	if found != name {
		return nil, errors.Join(fmt.Errorf("the address leads to %q, not to %q", found, name), raw.Close())
	}
	return conn, nil
}

// Direct returns a route over the connections of [Identity.Connect]. A call on it
// fails once it has waited five seconds for a byte; a server that is only busy sends
// some meanwhile. Blocks are compressed if remote is set.
func (i *Identity) Direct(name string, dial Dial, remote bool) *Route {
	route := newRoute(func(ctx context.Context) (net.Conn, error) { return i.Connect(ctx, name, dial) }, true)
	route.packed, route.direct = remote, true
	return route
}
