package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	osuser "os/user"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/kevinburke/ssh_config"
)

// options are a host's settings: by each keyword in lower case, its values. The first is the one that holds.
type options map[string][]string

func (o options) get(keyword string) string {
	if values := o[keyword]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// unlessNone returns a value for which "none" is the same as no value.
func (o options) unlessNone(keyword string) string {
	if value := o.get(keyword); !strings.EqualFold(value, "none") {
		return value
	}
	return ""
}

func (o options) yes(keyword string) bool {
	value := strings.ToLower(o.get(keyword))
	return value == "yes" || value == "true"
}

// sshConfig is the user's configuration. OpenSSH reads it where there is one, as only it knows all of the language.
type sshConfig struct {
	environ environment
	file    string // as for ssh -F; "" for the usual ones
	ssh     string // "" if there is none
	// account is the user who runs gomr.
	account func() osuser.User
	parsed  func() ([]*ssh_config.Config, error)
	queries semaphore
	answers memo[*answer]
}

// answer is what ssh -G has said of a host.
type answer struct {
	turn    semaphore
	options options
}

func newSSHConfig(file string, environ environment) *sshConfig {
	c := &sshConfig{environ: environ, file: file, ssh: environ.find("ssh"), queries: make(semaphore, 4*runtime.GOMAXPROCS(0))}
	c.account = sync.OnceValue(func() osuser.User {
		account := osuser.User{Username: environ.get("USER"), HomeDir: environ.get("HOME")}
		if listed, err := osuser.Current(); err == nil {
			account.Username = listed.Username
			if c.ssh != "" || account.HomeDir == "" { // ssh ignores $HOME
				account.HomeDir = listed.HomeDir
			}
		}
		return account
	})
	c.parsed = sync.OnceValues(c.parse)
	return c
}

func (c *sshConfig) optionsOf(ctx context.Context, a address) (options, error) {
	if c.ssh == "" {
		return c.match(a)
	}
	known := c.answers.get(fmt.Sprint(a), func() *answer { return &answer{turn: make(semaphore, 1)} })
	release, err := known.turn.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if known.options == nil {
		known.options, err = c.query(ctx, a)
	}
	return known.options, err
}

func (c *sshConfig) query(ctx context.Context, a address) (options, error) {
	release, err := c.queries.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	args := []string{"-G", "-T"}
	for _, option := range [...][2]string{{"-F", c.file}, {"-l", a.user}, {"-p", a.port}} {
		if option[1] != "" {
			args = append(args, option[:]...)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.ssh, append(args, "--", a.host)...)
	var stderr lastWords
	cmd.Env, cmd.Stderr, cmd.WaitDelay = c.environ, &stderr, statusTime
	printed, err := cmd.Output()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
	case ctx.Err() != nil:
		return nil, fmt.Errorf("`ssh -G %s` gave no answer in %v; a Match exec in the SSH configuration may hang", a.host, patience)
	default:
		return nil, refuse("ssh cannot read its configuration (%v): %s", err, &stderr)
	}
	found := options{}
	for line := range strings.Lines(string(printed)) {
		keyword, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		found[keyword] = append(found[keyword], value)
	}
	return found, nil
}

func (c *sshConfig) parse() ([]*ssh_config.Config, error) {
	paths := []string{c.file}
	if c.file == "" {
		paths = []string{filepath.Join(c.account().HomeDir, ".ssh", "config"), "/etc/ssh/ssh_config"}
	}
	var configs []*ssh_config.Config
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && c.file == "" {
			continue
		}
		if err != nil {
			return nil, refuse("cannot read %s: %v", path, withoutPath(err))
		}
		// The parser parts a Host line's patterns only at spaces.
		text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\t"), []byte(" "))
		config, err := ssh_config.DecodeBytes(text)
		if err != nil {
			return nil, refuse("cannot read %s: %v; with OpenSSH's ssh in PATH, gomr understands all that it does", path, err)
		}
		configs = append(configs, config)
	}
	return configs, nil
}

// keywords are all that gomr reads.
const keywords = `addressfamily batchmode certificatefile connecttimeout globalknownhostsfile hashknownhosts
	hostkeyalias hostname identitiesonly identityagent identityfile port proxyjump proxycommand proxyusefdpass
	revokedhostkeys stricthostkeychecking user userknownhostsfile`

// match gives what ssh -G would, without ssh.
func (c *sshConfig) match(a address) (options, error) {
	configs, err := c.parsed()
	if err != nil {
		return nil, err
	}
	found := options{}
	add := func(keyword, value string) {
		rival := map[string]string{"proxyjump": "proxycommand", "proxycommand": "proxyjump"}[keyword]
		if value != "" && found[rival] == nil {
			found[keyword] = append(found[keyword], value)
		}
	}
	add("user", a.user)
	add("port", a.port)
	for _, config := range configs {
		for _, section := range config.Hosts {
			if section.Matches(a.host) {
				readSection(section, a.host, add)
			}
		}
	}
	add("user", c.account().Username)
	add("port", "22")
	add("hostname", "%h")
	add("userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2")
	add("globalknownhostsfile", "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2")
	if found["identityfile"] == nil {
		found["identityfile"] = []string{"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"}
	}
	found["hostname"][0] = strings.ToLower(strings.NewReplacer("%%", "%", "%h", a.host).Replace(found.get("hostname")))
	if alias := found["hostkeyalias"]; alias != nil {
		alias[0] = strings.ToLower(alias[0])
	}
	return found, nil
}

func readSection(section *ssh_config.Host, host string, add func(keyword, value string)) {
	for _, node := range section.Nodes {
		switch node := node.(type) {
		case *ssh_config.KV:
			add(strings.ToLower(node.Key), node.Value)
		case *ssh_config.Include:
			for keyword := range strings.FieldsSeq(keywords) {
				values, _ := node.GetAll(host, keyword) // it has been parsed, and cannot fail
				for _, value := range values {
					add(keyword, value)
				}
			}
		}
	}
}
