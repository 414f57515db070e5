package cluster

import (
	"bufio"
	"crypto/ed25519"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gomr/agent"
	"gomr/conf"
	"gomr/internal/proto"
	"gomr/internal/rpc"
)

// answered makes a call as a caller that trusts any server would, and reports whether gomr has answered.
func answered(t *testing.T, address, call string, secure bool, own *rpc.Credentials) bool {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer func(raw net.Conn) { _ = raw.Close() }(conn)
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	if secure {
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if own == nil {
				return new(tls.Certificate), nil
			}
			return &tls.Certificate{Certificate: [][]byte{own.Certificate}, PrivateKey: ed25519.NewKeyFromSeed(own.Seed)}, nil
		}})
	}
	// The request is one that no call can read, so that a call that is reached does nothing.
	if _, err := fmt.Fprintf(conn, "POST /v2/%s HTTP/1.1\r\nHost: link\r\nContent-Length: 1\r\n\r\n\xc1", call); err != nil {
		return false
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if os.IsTimeout(err) {
		t.Errorf("%s is neither answered nor refused", call)
	}
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return true
}

func TestEveryRouteNeedsTheClustersCredentials(t *testing.T) {
	b := newBench(t, 1, "a")
	own, err := readCredentials(b.folder().path(credentialsFile))
	must(t, err)
	other, err := rpc.NewAuthority()
	must(t, err)
	foreign, err := other.Issue(clientName)
	must(t, err)

	// The calls of a client's link are behind the port's own.
	ports := map[string][]string{own.Addresses[0]: slices.Concat(b.head.port.calls.Calls(), b.head.fleet.Server().Calls())}
	for _, address := range b.head.fleet.States()[0].Agent.Resources.Addresses {
		ports[address] = agent.PortCalls()
	}
	if len(ports) < 2 || !slices.Contains(ports[own.Addresses[0]], callDown) || !slices.Contains(ports[own.Addresses[0]], proto.CallMembers) {
		t.Fatalf("the ports and their calls are %q", ports)
	}
	for address, calls := range ports {
		for _, call := range calls {
			got := fmt.Sprint(answered(t, address, call, false, nil), answered(t, address, call, true, nil),
				answered(t, address, call, true, foreign), answered(t, address, call, true, own.forCalls()))
			wantEqual(t, call+" without TLS, without credentials, with another cluster's and with its own", got, "false false false true")
		}
	}
}

func TestCredentialsThatWillNotDo(t *testing.T) {
	b := newBench(t, 1)
	good, err := os.ReadFile(b.folder().path(credentialsFile))
	must(t, err)
	own, err := parseCredentials("", good)
	must(t, err)
	stranger, err := readCredentials(startBench(t, 1).folder().path(credentialsFile))
	must(t, err)
	stranger.Addresses = own.Addresses
	changed := func(change func(*credentials)) string {
		c := *own
		change(&c)
		return string(encode(c))
	}
	dial := func(text string) error {
		path := filepath.Join(t.TempDir(), "lab.credentials")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		conn, err := Dial(t.Context(), conf.Settings{Home: t.TempDir(), Cluster: path}, 0)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	must(t, dial("\ufeff"+strings.ReplaceAll(string(good), "\n", "\r\n")))
	must(t, dial(changed(func(c *credentials) { c.Addresses = append([]string{b.strangePort()}, c.Addresses...) })))
	for text, want := range map[string]string{
		"":                       "is not a credentials file",
		"name: lab\nhosts: a":    "is not a credentials file",
		string(good[:400]):       "is damaged",
		string(encode(stranger)): "are another cluster's",
		changed(func(c *credentials) { c.Version = 2 }):                           "version 2 of its format",
		changed(func(c *credentials) { c.Key = stranger.Key }):                    "do not agree",
		changed(func(c *credentials) { c.Certificate = c.Certificate[1:] }):       "cannot be read",
		changed(func(c *credentials) { c.Addresses = []string{"head"} }):          "is not HOST:PORT",
		changed(func(c *credentials) { c.Addresses = []string{b.strangePort()} }): "cannot be reached",
	} {
		wantError(t, dial(text), want)
	}

	e, err := targetIn(b.folder()).enter(t.Context())
	must(t, err)
	_, err = e.pipe(t.Context(), callLink, greeting{proto.Version + 1, "v9"})
	wantError(t, err, "the cluster lab runs gomr", "this is v9")
	e, err = targetIn(b.folder()).enter(t.Context())
	must(t, err)
	_, err = e.pipe(t.Context(), "a call of a later version", ownGreeting())
	wantError(t, err, "is another version of gomr")
}

// strangePort returns the address of a server that hangs up on every caller.
func (b *bench) strangePort() string {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	must(b.t, err)
	b.t.Cleanup(func() { _ = port.Close() })
	go func() {
		for conn, err := port.Accept(); err == nil; conn, err = port.Accept() {
			_ = conn.Close()
		}
	}()
	return port.Addr().String()
}

func TestWhereAHeadMayBe(t *testing.T) {
	for address, want := range map[string]bool{
		"10.1.0.5:1": true, "127.0.0.1:1": true, "[2001:db8::1]:1": true,
		"169.254.0.9:1": false, "[::ffff:169.254.0.9]:1": false, "[fe80::1%eth0]:1": false, "0.0.0.0:1": false, "224.0.0.1:1": false,
	} {
		wantEqual(t, address, checkAddress(address) == nil, want)
	}
}
