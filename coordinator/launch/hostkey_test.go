package launch

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"gomr/coordinator/launch/sshtest"
)

func keyText(key ssh.Signer) string { return string(ssh.MarshalAuthorizedKey(key.PublicKey())) }

func signerOf(t *testing.T, key any, err error) ssh.Signer {
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	return signer
}

func newECDSA(t *testing.T) ssh.Signer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return signerOf(t, key, err)
}

func certify(t *testing.T, authority, key ssh.Signer, kind uint32, principal string) ssh.Signer {
	certificate := &ssh.Certificate{Key: key.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity}
	must(t, certificate.SignCert(rand.Reader, authority))
	signer, err := ssh.NewCertSigner(certificate, key)
	must(t, err)
	return signer
}

func TestAHostIsKnownByWhicheverKeyIsRecorded(t *testing.T) {
	b := newBench(t)
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	keys := []ssh.Signer{sshtest.NewKey(t), newECDSA(t), signerOf(t, private, err)}
	for i, name := range []string{"ed25519", "ecdsa", "rsa"} {
		b.Add(name, sshtest.Options{Keys: append([]ssh.Signer{keys[i]}, keys...)})
		b.join(name)
	}
}

func TestKnownHostsFiles(t *testing.T) {
	key, stranger, authority := sshtest.NewKey(t), sshtest.NewKey(t), newECDSA(t)
	certified := []ssh.Signer{key, certify(t, authority, key, ssh.HostCert, "127.0.0.1")}
	misnamed := []ssh.Signer{key, certify(t, authority, key, ssh.HostCert, "elsewhere")}
	for name, c := range map[string]struct {
		file, config string
		keys         []ssh.Signer
		refusal      string
	}{
		"hashed":                {file: "HASH KEY"},
		"among rubbish":         {file: "# note\r\nrubbish\r\n\r\nHOST STRANGER\r\nx,HOST KEY\r\n"},
		"without the port":      {file: "127.0.0.1 KEY"},
		"by alias":              {file: "pool KEY\nHOST STRANGER", config: "HostKeyAlias Pool"},
		"global":                {file: "HOST KEY", config: "UserKnownHostsFile /no/such\nGlobalKnownHostsFile FILE"},
		"authority":             {file: "@cert-authority HOST AUTHORITY", keys: certified},
		"authority by pattern":  {file: "@cert-authority 127.* AUTHORITY", keys: certified},
		"key past a bad paper":  {file: "@cert-authority * AUTHORITY\nHOST KEY", keys: misnamed},
		"only rubbish":          {file: "rubbish", refusal: "is not known"},
		"another port's":        {file: "127.0.0.1 STRANGER", refusal: "is not known"},
		"uncertified":           {file: "@cert-authority * AUTHORITY", refusal: "is not known"},
		"misnamed":              {file: "@cert-authority * AUTHORITY", keys: misnamed, refusal: "certificate does not hold"},
		"other hosts' ca":       {file: "@cert-authority *.example AUTHORITY", keys: certified, refusal: "is not known"},
		"changed":               {file: "\nHOST STRANGER", refusal: "known_hosts:2, so someone may be intercepting"},
		"changed type":          {file: "HOST AUTHORITY", refusal: "has changed"},
		"changed, unchecked":    {file: "HASH STRANGER", config: "StrictHostKeyChecking no", refusal: "ssh-keygen -f"},
		"changed, accept-new":   {file: "HOST STRANGER\n127.0.0.1 KEY", config: "StrictHostKeyChecking accept-new", refusal: "has changed"},
		"revoked":               {file: "HOST KEY\n@revoked * KEY", refusal: "revoked by"},
		"revoked, unchecked":    {file: "@revoked * KEY", config: "StrictHostKeyChecking no", refusal: "revoked by"},
		"revoked but certified": {file: "@cert-authority * AUTHORITY\n@revoked * KEY", keys: certified, refusal: "revoked by"},
		"revoked authority":     {file: "@cert-authority * AUTHORITY\n@revoked * AUTHORITY", keys: certified, refusal: "revoked by"},
	} {
		t.Run(strings.ReplaceAll(name, "'", ""), func(t *testing.T) {
			b := newBench(t)
			if c.keys == nil {
				c.keys = []ssh.Signer{key}
			}
			h := b.Add("a", sshtest.Options{Keys: c.keys, Unknown: true})
			host := knownhosts.Normalize(h.Address)
			fill := strings.NewReplacer("HOST", host, "HASH", knownhosts.HashHostname(host), "FILE", b.KnownHosts,
				"KEY", strings.TrimSpace(keyText(key)), "STRANGER", strings.TrimSpace(keyText(stranger)), "AUTHORITY", strings.TrimSpace(keyText(authority)))
			write(t, b.KnownHosts, fill.Replace(c.file))
			b.configure(fill.Replace(c.config))
			asker := &terminal{yes: true}
			if !strings.Contains(c.refusal, " not ") {
				b.asker = asker
			}
			if c.refusal == "" {
				b.join("a")
			} else {
				_ = b.refused("a", c.refusal)
				wantEqual(t, h.Logins(), 0)
			}
			wantEqual(t, len(asker.asked), 0)
		})
	}
}

func TestAnUnknownKeyIsRefusedWithTheCommandThatRecordsIt(t *testing.T) {
	for name, config := range map[string]string{"no terminal": "", "strict": "StrictHostKeyChecking yes", "batch": "BatchMode yes", "no folder": "UserKnownHostsFile ~/.ssh/known_hosts"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "known")
			write(t, b.KnownHosts, strings.TrimSpace(read(t, b.KnownHosts)))
			key := sshtest.NewKey(t)
			b.Add("a", sshtest.Options{Unknown: true, Keys: []ssh.Signer{key}, Config: []string{config}})
			if strings.HasSuffix(config, "yes") {
				b.asker = &terminal{yes: true}
			}
			_, command, _ := strings.Cut(b.refused("a", ssh.FingerprintSHA256(key.PublicKey())).Error(), "record it with: ")
			must(t, exec.Command("sh", "-c", command).Run())
			joinAll(t, b.launcher(), "a", "known")
		})
	}
}

func TestAnUnknownKeyIsAskedAboutOnce(t *testing.T) {
	b := newBench(t, "known")
	before := strings.TrimSpace(read(t, b.KnownHosts))
	write(t, b.KnownHosts, before)
	key := sshtest.NewKey(t)
	h := b.Add("a", sshtest.Options{Unknown: true, Keys: []ssh.Signer{key, newECDSA(t)}})

	asker := &terminal{}
	b.asker = asker
	l := b.launcher()
	for range 2 {
		_ = fail(t, l, "a", "was not accepted")
	}
	wantEqual(t, len(asker.asked), 1)
	wantEqual(t, strings.Contains(asker.asked[0], ssh.FingerprintSHA256(key.PublicKey())), true)
	wantEqual(t, read(t, b.KnownHosts), before)

	// The server does not wait for so slow a user.
	*asker = terminal{yes: true, pause: h.Cut}
	joinAll(t, b.launcher(), "a", "ann@a", "bob@a")
	wantEqual(t, len(asker.asked), 1)
	wantEqual(t, read(t, b.KnownHosts), before+"\n"+knownhosts.Normalize(h.Address)+" "+keyText(key))
}

func TestTheConfigurationMayAcceptUnknownKeys(t *testing.T) {
	b := newBench(t)
	file := filepath.Join(b.Dir, "new", "known")
	for _, policy := range []string{"accept-new", "no"} {
		b.Add(policy, sshtest.Options{Unknown: true, Config: []string{"StrictHostKeyChecking " + policy, "HashKnownHosts yes", "UserKnownHostsFile " + file}})
		b.join(policy)
	}
	wantEqual(t, strings.Count(read(t, file), "|1|"), 2)
	b.configure("StrictHostKeyChecking yes")
	joinAll(t, b.launcher(), "accept-new", "no")
}

func TestAKeyThatIsNotRecordedStillCannotChangeDuringARun(t *testing.T) {
	b := newBench(t, "before", "after")
	b.configure("StrictHostKeyChecking no\nHostKeyAlias same\nUserKnownHostsFile " + os.DevNull)
	l := b.launcher()
	joinAll(t, l, "before", "before")
	_ = fail(t, l, "after", "has changed during this run")
}
