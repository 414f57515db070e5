package host

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// DataFolders returns the folders of a host's replicas: those that were asked for, or
// else gomr/data/CLUSTER/HOST-HASH in the XDG data folder. HOST is the cluster's name for
// the host, with _ for each character that a file's name should not have, and cut to 64. HASH is
// the first 8 hexadecimal digits of the whole name's SHA-256. So hosts with one home stay apart.
func DataFolders(asked []string, cluster, host string) (dirs []string, err error) {
	for _, path := range asked {
		if path, err = withHome(path); err != nil {
			return nil, fmt.Errorf("cannot find the data folder %s: %w", path, err)
		}
		dirs = append(dirs, path)
	}
	if len(dirs) > 0 {
		return dirs, nil
	}
	if !filepath.IsLocal(cluster) {
		return nil, fmt.Errorf("the cluster's name %q cannot be that of a folder", cluster)
	}
	base := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(base) { // by the specification it then does not count
		if base, err = withHome("~/.local/share"); err != nil {
			return nil, fmt.Errorf("there is no home folder for the cluster's data (%w); name a `data` folder for this host", err)
		}
	}
	return []string{filepath.Join(base, "gomr", "data", cluster, folderName(host))}, nil
}

func folderName(host string) string {
	const longest = 64
	plain := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, host)
	sum := sha256.Sum256([]byte(host))
	return fmt.Sprintf("%s-%x", plain[:min(len(plain), longest)], sum[:4])
}
