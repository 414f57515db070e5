package launch

import (
	"net/netip"
	"strconv"
	"strings"
	"unicode"
)

// checkPlain refuses a name that a shell or an option parser could take for more than text.
func checkPlain(name string) error {
	if name == "" {
		return refuse("a name is empty")
	}
	if name[0] == '-' || strings.Contains(name, "@-") {
		return refuse("a name cannot start with -")
	}
	for _, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@:/%+", r) {
			return refuse("a name cannot hold %q", r)
		}
	}
	return nil
}

// address is a host as it was named. Its user and its port may be empty.
type address struct{ user, host, port string }

// parseAddress reads [USER@]HOST[:PORT], where an IPv6 address is in brackets. Each part is plain text.
func parseAddress(name string) (address, error) {
	var a address
	if at := strings.LastIndexByte(name, '@'); at >= 0 {
		a.user, name = name[:at], name[at+1:]
		if err := checkPlain(a.user); err != nil {
			return address{}, err
		}
	}
	a.host = name
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, ']') {
		port, err := strconv.ParseUint(name[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return address{}, refuse("the port %q is not a number from 1 to 65535", name[colon+1:])
		}
		a.host, a.port = name[:colon], strconv.FormatUint(port, 10)
	}
	bracketed := strings.HasPrefix(a.host, "[") && strings.HasSuffix(a.host, "]")
	if bracketed {
		a.host = a.host[1 : len(a.host)-1]
	}
	if err := checkPlain(a.host); err != nil {
		return address{}, err
	}
	if _, err := netip.ParseAddr(a.host); strings.ContainsAny(a.host, ":%") && (err != nil || !bracketed) {
		return address{}, refuse("write a host as [USER@]HOST[:PORT], with an IPv6 address in brackets")
	}
	return a, nil
}
