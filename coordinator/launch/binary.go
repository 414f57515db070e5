package launch

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// binaries finds the build of gomr for each kind of host.
type binaries struct {
	// own is the running program, and machine what `uname -sm` prints where it runs.
	own, machine string
	// dir is the folder that it was run from, and version that of its sources.
	dir, version string
	loaded       memo[loadedBinary]
}

type loadedBinary struct {
	*program
	err error
}

// program is a binary, held open so that what is sent is what was hashed even if a new build replaces it.
type program struct {
	platform string // OS-ARCH
	file     *os.File
	size     int64
	sha256   string
	cksum    uint32
}

const ownPlatform = runtime.GOOS + "-" + runtime.GOARCH

// ownBinaries starts to hash the running program, which is then done before the first login is.
func ownBinaries() (*binaries, error) {
	b, err := findBinaries()
	if err == nil {
		go func() { _, _ = b.find(b.machine) }()
	}
	return b, err
}

func findBinaries() (*binaries, error) {
	path, err := os.Executable()
	if err == nil && runtime.GOOS != "linux" {
		path, err = filepath.EvalSymlinks(path)
	}
	var system unix.Utsname
	if err = errors.Join(err, unix.Uname(&system)); err != nil {
		return nil, fmt.Errorf("cannot find gomr's own binary, to send it to the hosts: %w", err)
	}
	b := &binaries{
		own:     path,
		machine: unix.ByteSliceToString(system.Sysname[:]) + " " + unix.ByteSliceToString(system.Machine[:]),
		dir:     filepath.Dir(path),
	}
	if runtime.GOOS == "linux" {
		b.own = "/proc/self/exe"
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.version = info.Main.Version
	}
	return b, nil
}

// find returns the build for a host whose `uname -sm` prints machine.
func (b *binaries) find(machine string) (*program, error) {
	platform := platformOf(machine)
	if machine == b.machine {
		platform = ownPlatform
	}
	if platform == "" {
		return nil, refuse("it is %s, and gomr is built for Linux and macOS on x86-64 and arm64", machine)
	}
	found := b.loaded.get(platform, func() (found loadedBinary) {
		path := b.own
		if platform != ownPlatform {
			path, found.err = b.locate(platform)
		}
		if found.err == nil {
			found.program, found.err = openProgram(path, platform)
		}
		return found
	})
	return found.program, found.err
}

func platformOf(machine string) string {
	system, cpu, _ := strings.Cut(strings.ToLower(machine), " ")
	switch {
	case system != "linux" && system != "darwin":
		return ""
	case cpu == "x86_64":
		return system + "-amd64"
	case cpu == "aarch64" || cpu == "arm64":
		return system + "-arm64"
	}
	return ""
}

// locate returns the path of another platform's build of this very version.
func (b *binaries) locate(platform string) (string, error) {
	name := "gomr-" + platform
	problem := fmt.Sprintf("it needs %s, which is not in %s", name, b.dir)
	for _, path := range []string{filepath.Join(b.dir, name), filepath.Join(b.dir, "..", "dist", name)} {
		switch info, err := buildinfo.ReadFile(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			problem = fmt.Sprintf("it needs %s, which cannot be read as a build of gomr", path)
		case info.Main.Version != b.version:
			problem = fmt.Sprintf("it needs %s, which is version %s, not %s", path, info.Main.Version, b.version)
		default:
			return path, nil
		}
	}
	return "", refuse("%s; run `make dist` in gomr's sources, and put dist/%s beside gomr", problem, name)
}

func openProgram(path, platform string) (*program, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, refuse("cannot read the binary to send: %v", err)
	}
	sha, crc := sha256.New(), &cksum{}
	size, err := io.Copy(io.MultiWriter(sha, crc), file)
	if err != nil {
		_ = file.Close()
		return nil, refuse("cannot read the binary to send: %v", err)
	}
	return &program{platform: platform, file: file, size: size, sha256: hex.EncodeToString(sha.Sum(nil)), cksum: crc.sum()}, nil
}

// cksum is the CRC of POSIX's cksum, the one checksum that nearly every host can take, and the quickest.
// It is the mirror image of the IEEE CRC, which hash/crc32 does in hardware.
type cksum struct {
	register uint32
	size     uint64
	mirrored []byte
}

func (c *cksum) Write(p []byte) (int, error) {
	c.mirrored = slices.Grow(c.mirrored[:0], len(p))[:len(p)]
	i := 0
	for ; i+8 <= len(p); i += 8 {
		binary.BigEndian.PutUint64(c.mirrored[i:], bits.Reverse64(binary.LittleEndian.Uint64(p[i:])))
	}
	for ; i < len(p); i++ {
		c.mirrored[i] = bits.Reverse8(p[i])
	}
	c.register = ^crc32.Update(^c.register, crc32.IEEETable, c.mirrored)
	c.size += uint64(len(p))
	return len(p), nil
}

// sum ends the checksum.
func (c *cksum) sum() uint32 {
	for n := c.size; n > 0; n >>= 8 {
		_, _ = c.Write([]byte{byte(n)})
	}
	return ^bits.Reverse32(c.register)
}
