package conf

import (
	"errors"
	"fmt"
	"math"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/viper"
)

const (
	minMemory = 16 << 20
	maxSlots  = 4096
)

// layerSettings lays flags over GOMR_* variables over defaults. Values pass
// through viper as text, because its own conversions accept anything.
func layerSettings(line commandLine, from origin) (Settings, error) {
	layers := viper.New()
	sources := map[string]string{}
	variables := map[string]any{}
	for _, key := range []string{"home", "scratch", "slots", "memory"} {
		sources[key] = "GOMR_" + strings.ToUpper(key)
		if value, _ := from.getenv(sources[key]); value != "" {
			variables[key] = value
		}
		if value, ok := line.value(key); ok {
			if value == "" {
				return Settings{}, fmt.Errorf("--%s needs a value", key)
			}
			sources[key] = "--" + key
			layers.Set(key, value)
		}
	}
	if err := layers.MergeConfigMap(variables); err != nil {
		return Settings{}, err
	}
	if home := layers.GetString("home"); home != "" {
		layers.SetDefault("scratch", home+"/scratch")
	} else {
		layers.SetDefault("home", from.xdgFolder("XDG_STATE_HOME", ".local/state", "gomr"))
		layers.SetDefault("scratch", from.xdgFolder("XDG_CACHE_HOME", ".cache", "gomr/scratch"))
	}

	var s Settings
	var err error
	if s.Home, err = from.ownFolder(layers.GetString("home")); err != nil {
		return Settings{}, fmt.Errorf("%s: %w", sources["home"], err)
	}
	if s.Scratch, err = from.ownFolder(layers.GetString("scratch")); err != nil {
		return Settings{}, fmt.Errorf("%s: %w", sources["scratch"], err)
	}
	if text := strings.TrimSpace(layers.GetString("slots")); text != "" {
		if s.Slots, err = strconv.Atoi(text); err != nil || s.Slots < 1 || s.Slots > maxSlots {
			return Settings{}, fmt.Errorf("%s: %q is not a whole number from 1 to %d", sources["slots"], text, maxSlots)
		}
	}
	if text := strings.TrimSpace(layers.GetString("memory")); text != "" {
		if s.Memory, err = parseSize(text, minMemory, math.MaxInt64); err != nil {
			return Settings{}, fmt.Errorf("%s: %w", sources["memory"], err)
		}
	}
	return s, nil
}

func (o origin) ownFolder(path string) (string, error) {
	if path == "" {
		return "", errors.New("set it to a folder for gomr's files, since this user has no home folder")
	}
	local, err := localPath(path)
	if err != nil {
		return "", fmt.Errorf("%q: %w", path, err)
	}
	return o.abs(local), nil
}

// xdgFolder returns name within one of the XDG base folders, or "" if that is
// unknown. By their specification a relative path in the variable does not count.
func (o origin) xdgFolder(variable, underHome, name string) string {
	if base, _ := o.getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, name)
	}
	if home, ok := o.home(); ok {
		return filepath.Join(home, underHome, name)
	}
	return ""
}

func (o origin) home() (string, bool) {
	if home, _ := o.getenv("HOME"); home != "" {
		return home, true
	}
	account, err := user.Current()
	if err != nil {
		return "", false
	}
	return account.HomeDir, account.HomeDir != ""
}

// parseSize reads 1048576, 1MiB or 1.5G. A unit of one letter is a power of
// 1024, as it is for Hadoop, Java and sort; kB, MB and GB are powers of 1000.
func parseSize(text string, least, most int64) (int64, error) {
	spelled := text
	if text != "" && strings.ContainsAny(text[len(text)-1:], "kKmMgGtT") {
		spelled += "iB"
	}
	n, err := humanize.ParseBytes(spelled)
	switch {
	case err != nil || strings.Contains(text, ","): // ParseBytes takes 1,5G for 15G
		return 0, fmt.Errorf("%q is not a size such as 512MiB or 2G", text)
	case n < uint64(least):
		return 0, fmt.Errorf("%q is less than the minimum of %s", text, humanize.IBytes(uint64(least)))
	case n > uint64(most):
		return 0, fmt.Errorf("%q is more than the maximum of %s", text, humanize.IBytes(uint64(most)))
	}
	return int64(n), nil
}
