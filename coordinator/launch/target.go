package launch

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	// connectTime is ConnectTimeout's default, where ssh waits for as long as the system does.
	connectTime = 15 * time.Second
	// jumpLimit is the most jump hosts on the way to one host.
	jumpLimit = 8
)

// target is all that a login to one server needs to know.
type target struct {
	// name is the host as it was written; the next three are as the configuration has them.
	name, user, host, port string
	network                string // for net.Dial
	// via is its jump host, and proxy its ProxyCommand. It has one at most.
	via     *target
	proxy   string
	timeout time.Duration
	batch   bool // no question may be asked

	// keyName is its name in known_hosts, as HOST:PORT.
	keyName string
	// knownHosts are the files to read, and recordIn, unless empty, the one to add to.
	knownHosts []string
	recordIn   string
	hashNames  bool
	checking   string // StrictHostKeyChecking, in lower case

	agent                    string // a socket, or ""
	identities, certificates []string
	identitiesOnly           bool
}

func (t *target) address() string { return net.JoinHostPort(t.host, t.port) }

// route is equal for targets that can share a connection.
func (t *target) route() string {
	if t == nil {
		return ""
	}
	return fmt.Sprintf("%s %q", t.via.route(), []string{t.name, t.user, t.address(), t.proxy})
}

// resolve returns the target for a name. The hops, if there are any, replace its own ProxyJump and ProxyCommand.
func (c *sshConfig) resolve(ctx context.Context, name string, hops []string, depth int) (*target, error) {
	a, err := parseAddress(name)
	if err != nil {
		return nil, err
	}
	o, err := c.optionsOf(ctx, a)
	if err != nil {
		return nil, err
	}
	t, err := c.newTarget(a.host, o)
	if err != nil {
		return nil, err
	}
	if jumps := o.unlessNone("proxyjump"); len(hops) == 0 && jumps != "" {
		hops = strings.Split(c.tokens(t, o).Replace(jumps), ",")
	}
	if len(hops) == 0 {
		return t, nil
	}
	if depth == jumpLimit {
		return nil, refuse("ProxyJump leads in a circle, or through over %d hosts; give the first of them `ProxyJump none`", jumpLimit)
	}
	last := strings.TrimPrefix(strings.TrimSpace(hops[len(hops)-1]), "ssh://")
	t.proxy = ""
	t.via, err = c.resolve(ctx, last, hops[:len(hops)-1], depth+1)
	if err != nil && depth == 0 {
		err = fmt.Errorf("jump host %s: %w", last, err)
	}
	return t, err
}

func (c *sshConfig) newTarget(name string, o options) (*target, error) {
	t := &target{
		name: name, user: o.get("user"), host: o.get("hostname"), port: o.get("port"),
		network:        "tcp" + map[string]string{"inet": "4", "inet6": "6"}[strings.ToLower(o.get("addressfamily"))],
		timeout:        connectTime,
		batch:          o.yes("batchmode"),
		hashNames:      o.yes("hashknownhosts"),
		checking:       strings.ToLower(o.get("stricthostkeychecking")),
		identitiesOnly: o.yes("identitiesonly"),
	}
	if o.unlessNone("revokedhostkeys") != "" {
		return nil, refuse("gomr does not read RevokedHostKeys; mark those keys @revoked in known_hosts instead, or %s", bySSHProgram)
	}
	if limit := o.unlessNone("connecttimeout"); limit != "" {
		if last := limit[len(limit)-1]; last >= '0' && last <= '9' {
			limit += "s"
		}
		timeout, err := time.ParseDuration(strings.ToLower(limit))
		if err != nil || timeout < 0 {
			return nil, refuse("ConnectTimeout %s is not a number of seconds", o.get("connecttimeout"))
		}
		t.timeout = cmp.Or(timeout, connectTime)
	}
	t.keyName = strings.ToLower(t.address())
	if alias := o.get("hostkeyalias"); alias != "" {
		t.keyName = net.JoinHostPort(strings.ToLower(alias), "22") // an alias is recorded without a port
	}

	tokens := c.tokens(t, o)
	t.proxy = tokens.Replace(o.unlessNone("proxycommand"))
	if t.proxy != "" && o.yes("proxyusefdpass") {
		return nil, refuse("gomr cannot use ProxyUseFdpass; turn it off, or %s", bySSHProgram)
	}
	t.identities = c.paths(tokens, o["identityfile"])
	t.certificates = c.paths(tokens, o["certificatefile"])
	t.knownHosts = c.paths(tokens, splitPaths(o.get("userknownhostsfile")))
	if len(t.knownHosts) > 0 {
		t.recordIn = t.knownHosts[0]
	}
	t.knownHosts = append(t.knownHosts, c.paths(tokens, splitPaths(o.get("globalknownhostsfile")))...)
	switch agent := o.get("identityagent"); {
	case agent == "" || agent == "SSH_AUTH_SOCK":
		t.agent = c.environ.get("SSH_AUTH_SOCK")
	case agent[0] == '$' && !strings.HasPrefix(agent, "${"):
		t.agent = c.environ.get(agent[1:])
	case agent != "none":
		t.agent = c.path(tokens, agent)
	}
	return t, nil
}

// tokens expands those of ssh_config(5).
func (c *sshConfig) tokens(t *target, o options) *strings.Replacer {
	local, _ := os.Hostname() // if there is none, it is in no path either
	short, _, _ := strings.Cut(local, ".")
	account := c.account()
	return strings.NewReplacer(
		"%%", "%", "%h", t.host, "%n", t.name, "%p", t.port, "%r", t.user, "%k", cmp.Or(o.get("hostkeyalias"), t.name),
		"%d", account.HomeDir, "%u", account.Username, "%i", strconv.Itoa(os.Getuid()), "%l", local, "%L", short,
		"%C", fmt.Sprintf("%x", sha1.Sum([]byte(local+t.host+t.port+t.user))),
	)
}

func (c *sshConfig) paths(tokens *strings.Replacer, written []string) []string {
	var paths []string
	for _, path := range written {
		if !strings.EqualFold(path, "none") {
			paths = append(paths, c.path(tokens, path))
		}
	}
	return paths
}

// path expands a leading ~, tokens and ${VARIABLES}, none of them within another's value.
func (c *sshConfig) path(tokens *strings.Replacer, written string) string {
	if strings.HasPrefix(written, "~/") {
		written = "%d" + written[1:]
	}
	var path strings.Builder
	for {
		before, rest, _ := strings.Cut(written, "${")
		variable, after, closed := strings.Cut(rest, "}")
		if !closed {
			return path.String() + tokens.Replace(written)
		}
		value, set := c.environ.lookup(variable)
		if !set {
			value = "${" + variable + "}" // which names no file, so the setting has no effect, as in ssh
		}
		path.WriteString(tokens.Replace(before) + value)
		written = after
	}
}

// splitPaths parts a list of files. Both ssh -G and the parser lose its quotes, so a word
// that cannot begin an absolute path is taken for more of the one before it.
func splitPaths(list string) []string {
	var paths []string
	absolute := func(path string) bool { return strings.ContainsAny(path[:1], "/~%$") }
	for word := range strings.FieldsSeq(strings.ReplaceAll(list, `"`, "")) {
		if last := len(paths) - 1; last >= 0 && absolute(paths[last]) && !absolute(word) {
			paths[last] += " " + word
		} else {
			paths = append(paths, word)
		}
	}
	return paths
}
