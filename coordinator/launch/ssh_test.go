package launch

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"gomr/coordinator/launch/sshtest"
)

// proxy joins stdin and stdout to a test's server.
func proxy(address string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		os.Exit(1)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn)
}

func proxyCommand(t *testing.T) string {
	self, err := os.Executable()
	must(t, err)
	return "ProxyCommand '" + self + "' proxy %h:%p"
}

func TestANamesUserAndPortComeBeforeTheConfigurations(t *testing.T) {
	b := newBench(t, "a")
	other := b.Add("other", sshtest.Options{Admit: func(login ssh.ConnMetadata, _ ssh.PublicKey) (*ssh.Permissions, error) {
		if login.User() != "ann" {
			return nil, errors.New("not ann")
		}
		return nil, nil
	}})
	wantEqual(t, b.join(fmt.Sprint("ann@a:", other.Port)).ask("echo $HOME"), other.Home)
	_ = b.refused("other", "the login as tester was refused", b.Identity, "ssh-copy-id")
}

// testConfiguration checks what is made of a file, by whatever reads it under that environment.
func testConfiguration(t *testing.T, environ ...string) {
	dir := t.TempDir()
	write(t, dir+"/more", "Host inc*\n  HostName included\n  Port 7\n")
	write(t, dir+"/config", strings.ReplaceAll(`Include `+dir+`/more
Host web	db !dbx
  hostname = %h.Example
  User ann
  Port 2200
  IdentityFile "/keys/a b/%r@%h:%p"
  IdentityFile ${KEYS}/%n%%
  IdentitiesOnly yes
  CertificateFile /certs/%k
  IdentityAgent $OTHER_AGENT
  HostKeyAlias Pool
  UserKnownHostsFile "/known/a b" /known/%h
  GlobalKnownHostsFile /global
  HashKnownHosts yes
  StrictHostKeyChecking accept-new
  ConnectTimeout 1m
  AddressFamily inet
  BatchMode yes
  ProxyCommand connect %h %p %r %n 100%%
Host far
  ProxyJump bob@included:8,ssh://db:9
Host round
  ProxyJump about
Host about
  ProxyJump round
Host included
  ProxyJump none
Host *
  User nobody
  ProxyJump included
  IdentityFile /keys/last
`, "\n", "\r\n"))
	config := newSSHConfig(dir+"/config", append(environ, "KEYS=/k%h", "OTHER_AGENT=/agent", "SSH_AUTH_SOCK=/usual"))
	got, err := config.resolve(t.Context(), "web", nil, 0)
	must(t, err)
	want := &target{
		name: "web", user: "ann", host: "web.example", port: "2200", network: "tcp4",
		proxy: "connect web.example 2200 ann web 100%", timeout: time.Minute, batch: true,
		keyName: "pool:22", knownHosts: []string{"/known/a b", "/known/web.example", "/global"}, recordIn: "/known/a b",
		hashNames: true, checking: "accept-new", agent: "/agent", identitiesOnly: true,
		identities:   []string{"/keys/a b/ann@web.example:2200", "/k%h/web%", "/keys/last"},
		certificates: []string{"/certs/pool"},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(target{})); diff != "" {
		t.Error(diff)
	}

	var way []string
	got, err = config.resolve(t.Context(), "far", nil, 0)
	must(t, err)
	wantEqual(t, got.agent, "/usual")
	wantEqual(t, got.recordIn, filepath.Join(config.account().HomeDir, ".ssh", "known_hosts"))
	for ; got != nil; got = got.via {
		way = append(way, got.user+"@"+got.address()+got.proxy)
	}
	wantEqual(t, strings.Join(way, " "), "nobody@far:22 ann@db.example:9 bob@included:8")
	_, err = config.resolve(t.Context(), "round", nil, 0)
	wantError(t, err, "ProxyJump leads in a circle")
}

func TestConfigurationWithoutSSH(t *testing.T) { testConfiguration(t, "HOME=/home/ann") }

func TestConfigurationIsSSHsWhereThereIsOne(t *testing.T) {
	b := newBench(t, "a")
	b.environ = b.tools(map[string]string{"ssh": fmt.Sprintf(`echo "$*" >>"$0.log"
		[ "$7" = -- ] || { echo 'line 3: Bad configuration option' >&2; exit 255; }
		printf '%%s\n' 'user u' 'hostname 127.0.0.1' 'port %d' 'identityfile %s' 'userknownhostsfile %s'`, b.Host("a").Port, b.Identity, b.KnownHosts)})
	joinAll(t, b.launcher(), "u@alias", "u@alias")
	wantEqual(t, read(t, environment(b.environ).find("ssh")+".log"), "-G -T -F "+b.Config+" -l u -- alias\n")
	_ = b.refused("alias", "line 3: Bad configuration option")
}

func TestConfigurationsThatGomrCannotFollow(t *testing.T) {
	for text, want := range map[string]string{
		"Match user ann":                      "with OpenSSH's ssh in PATH",
		"\uFEFFRevokedHostKeys /revoked":      "@revoked",
		"ProxyCommand x\nProxyUseFdpass yes":  "--launcher",
		"ConnectTimeout soon":                 "ConnectTimeout soon",
		"ProxyCommand /no/such/proxy %h":      "the ProxyCommand exited with status 12",
		"Host a\nProxyJump -oBatchMode=yes,b": "cannot start with -",
	} {
		t.Run(want, func(t *testing.T) {
			b := newBench(t, "a")
			b.configure(text)
			_ = b.refused("a", want)
		})
	}
}

func FuzzPaths(f *testing.F) {
	f.Add(`"~/a b" ${A}/%h ${ %`)
	f.Fuzz(func(t *testing.T, list string) {
		config := newSSHConfig("", environment{"A=${A}"})
		paths := config.paths(strings.NewReplacer(), splitPaths(list))
		if slices.Contains(paths, "") {
			t.Errorf("%q gives %q", list, paths)
		}
	})
}

func TestHostsBehindBastionsShareTheirConnections(t *testing.T) {
	b := newBench(t, "outer", "inner")
	names := []string{"a", "b", "c"}
	for _, name := range names {
		b.Add(name, sshtest.Options{Config: []string{"ProxyJump outer,inner"}})
	}
	outer, inner := b.Host("outer"), b.Host("inner")
	l := b.launcher()
	sessions := joinAll(t, l, names...)
	wantEqual(t, outer.Logins(), 1)
	wantEqual(t, inner.Logins(), 1)
	wantEqual(t, outer.Received() > inner.Received() && inner.Received() > int64(3*len(agentScript())), true)

	must(t, sessions[0].Close())
	wantEqual(t, sessions[1].ask("echo still"), "still")
	outer.Cut()
	_, err := sessions[1].Read(make([]byte, 1))
	wantError(t, err, "the SSH connection")
	for _, s := range append(joinAll(t, l, names...), sessions...) {
		must(t, s.Close())
	}
	wantEqual(t, outer.Logins(), 2)
	eventually(t, "the bastions are left", func() bool { return outer.Connections()+inner.Connections() == 0 })
}

func TestABastionsFailuresAreNamed(t *testing.T) {
	b := newBench(t, "bastion")
	tries := 0
	b.Add("strict", sshtest.Options{Admit: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		tries++
		return nil, errors.New("no")
	}})
	b.Add("a", sshtest.Options{Config: []string{"ProxyJump strict"}})
	l := b.launcher()
	for range 3 {
		wantEqual(t, errors.Is(fail(t, l, "a", "jump host strict: the login as tester was refused"), ErrRefused), true)
	}
	wantEqual(t, tries, 1)
	b.Add("barred", sshtest.Options{Config: []string{"ProxyJump bastion", "HostName localhost"}})
	_ = b.refused("barred", "bastion may not forward to localhost")
}

func TestAProxyCommandThatFailsIsQuotedAndNotRepeated(t *testing.T) {
	b := newBench(t, "a")
	log := filepath.Join(b.Dir, "log")
	b.configure(`ProxyCommand /bin/sh -c 'echo ran >>"$0"; echo Permission denied >&2; exit 255' ` + log)
	_ = fail(t, b.launcher(), "a", "the ProxyCommand exited with status 255: Permission denied")
	wantEqual(t, read(t, log), "ran\n")
}

func TestThirtyLoginsToOneServer(t *testing.T) {
	for _, limit := range []int{10, 3} {
		t.Run(strconv.Itoa(limit), func(t *testing.T) {
			b := newBench(t)
			h := b.Add("a", sshtest.Options{MaxStartups: limit})
			joinAll(t, b.launcher(), slices.Repeat([]string{"a"}, 30)...)
			wantEqual(t, h.Logins(), 30)
		})
	}
}

func TestDroppedLoginsAreTriedAgain(t *testing.T) {
	everyWay(t, func(t *testing.T, b *bench) {
		if h := b.Host("a"); h != nil {
			h.Drop(2)
			b.join("a")
			wantEqual(t, h.Dropped(), 2)
		}
	})
}

func TestServersThatCannotBeReached(t *testing.T) {
	b := newBench(t, "up")
	b.Add("silent", sshtest.Options{Config: []string{"ConnectTimeout 1"}}).Stall()
	_ = fail(t, b.launcher(), "silent", "no SSH server answered at 127.0.0.1:", "in 1s")

	// While a client's socket holds the port, nothing can listen on it.
	held, err := net.Dial("tcp", b.Host("up").Address)
	must(t, err)
	defer func() { _ = held.Close() }()
	err = fail(t, b.launcher(), fmt.Sprint("up:", held.LocalAddr().(*net.TCPAddr).Port), "connection refused", "runs sshd")
	wantEqual(t, errors.Is(err, ErrRefused), false)

	// The resolver knows without asking that no name has an empty label.
	_ = b.refused("no..such", "no host is called no..such")
}

func TestAServerThatDropsEveryLoginIsGivenUp(t *testing.T) {
	b := newBench(t, "a")
	b.Host("a").Down()
	_ = fail(t, b.launcher(), "a", "MaxStartups")
	wantEqual(t, b.Host("a").Dropped(), loginTries)
}
