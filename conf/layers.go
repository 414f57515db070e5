package conf

import (
	"errors"
	"fmt"
	"math"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/viper"
)

const (
	minMemory = 16 << 20
	maxSlots  = 4096
)

// settingNames are the keys of the settings files. All but the first are flags too.
var settingNames = [...]string{"home", "scratch", "slots", "memory"}

// setting is what one layer says of one of the [Settings].
type setting struct {
	key, value string
	at         place
	final      bool
}

// ParseSettings takes --slots, --memory and --scratch out of args, and returns the
// settings with the other arguments. A flag that the site's file overrules is an error.
func ParseSettings(args []string, dir string, environ []string) (s Settings, rest []string, err error) {
	flags := commandLine{}
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		flag, value, hasValue := strings.Cut(args[0], "=")
		key, isLong := strings.CutPrefix(flag, "--")
		if !isLong || !slices.Contains(settingNames[1:], key) {
			rest = append(rest, args[0])
			continue
		}
		if !hasValue && len(args) > 1 {
			args = args[1:]
			value = args[0]
		}
		flags[key] = []string{value}
	}
	var warned warnings
	if s, err = layerSettings(flags, origin{dir: dir, environ: environ}, &warned); err != nil {
		return Settings{}, nil, err
	}
	if i := slices.IndexFunc(warned, func(warning string) bool { return strings.HasPrefix(warning, "--") }); i >= 0 {
		return Settings{}, nil, errors.New(warned[i])
	}
	return s, append(rest, args...), nil
}

// statedSettings lists what the site's file, the user's, the GOMR_* variables and
// the flags say, the weakest first.
func statedSettings(flags commandLine, from origin, warned *warnings) ([]setting, error) {
	stated, err := from.fileSettings(warned)
	if err != nil {
		return nil, err
	}
	for _, key := range settingNames {
		variable := "GOMR_" + strings.ToUpper(key)
		if value, _ := from.getenv(variable); value != "" {
			stated = append(stated, setting{key: key, value: value, at: place{source: variable}})
		}
		if value, ok := flags.value(key); ok {
			if value == "" {
				return nil, fmt.Errorf("--%s needs a value", key)
			}
			stated = append(stated, setting{key: key, value: value, at: place{source: "--" + key}})
		}
	}
	return stated, nil
}

// layerSettings lays the stated settings over each other and over the defaults.
// Values pass through viper as text, because its own conversions accept anything.
func layerSettings(flags commandLine, from origin, warned *warnings) (Settings, error) {
	stated, err := statedSettings(flags, from, warned)
	if err != nil {
		return Settings{}, err
	}
	layers := viper.New()
	sources := map[string]place{"home": {source: "GOMR_HOME"}, "scratch": {source: "GOMR_SCRATCH"}}
	final := map[string]bool{}
	for _, s := range stated {
		if final[s.key] {
			if value := layers.GetString(s.key); value != s.value {
				warned.addf("%v: %q is ignored: %v makes %s final at %q", s.at, s.value, sources[s.key], s.key, value)
			}
			continue
		}
		if err := layers.MergeConfigMap(map[string]any{s.key: s.value}); err != nil {
			return Settings{}, err
		}
		sources[s.key], final[s.key] = s.at, s.final
	}
	if home := layers.GetString("home"); home != "" {
		layers.SetDefault("scratch", home+"/scratch")
	} else {
		layers.SetDefault("home", from.xdgFolder("XDG_STATE_HOME", ".local/state", "gomr"))
		layers.SetDefault("scratch", from.xdgFolder("XDG_CACHE_HOME", ".cache", "gomr/scratch"))
	}

	var s Settings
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
