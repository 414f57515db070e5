package replica

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
)

const (
	version    = 1
	labelName  = "gomr-store.json"
	lockName   = "gomr-store.lock"
	tempSuffix = ".tmp"
)

// label says whose a data folder is. The zero label is that of an empty folder.
type label struct {
	Version int     `json:"version"`
	Store   StoreID `json:"store"`
	Cluster string  `json:"cluster"`
	Name    string  `json:"name"`
	Epoch   int64   `json:"epoch"`
}

func (l label) identity() Identity { return Identity{l.Cluster, l.Epoch} }

// admit refuses a head that is not of the label's cluster, or has been succeeded.
func (l label) admit(dir string, who Identity) error {
	if l.Cluster != who.Cluster || l.Epoch > who.Epoch {
		return &ForeignError{Dir: dir, Identity: l.identity(), Name: l.Name, Asked: who}
	}
	return nil
}

// refusal is the error of a folder that must not be used, as against one that does not work.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// readLabel changes nothing.
func readLabel(d disk, dir string) (label, error) {
	path := filepath.Join(dir, labelName)
	content, err := readSmall(d, path)
	if err == nil {
		return parseLabel(path, content)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return label{}, err
	}
	names, err := d.Names(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return label{}, err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return name == "lost+found" || name == lockName || name == labelName || name == labelName+tempSuffix
	})
	if len(names) > 0 {
		return label{}, refuse("the data folder %s is not empty (it has %q) and has no %s, so gomr leaves it alone; name a new or empty folder as `data`",
			dir, slices.Min(names), labelName)
	}
	return label{}, nil
}

func parseLabel(path string, content []byte) (label, error) {
	var l label
	err := json.Unmarshal(content, &l) // fills what it can
	switch {
	case l.Version > version:
		return label{}, refuse("%s is of format %d, and this gomr knows only up to %d; use a newer gomr", path, l.Version, version)
	case err != nil || l.Version != version || l.Store == "" || l.Cluster == "":
		return label{}, fmt.Errorf("%s is damaged; copy it from another of this host's data folders, or move the folder away", path)
	}
	return l, nil
}

func writeLabel(d disk, dir string, l label) error {
	content, err := json.MarshalIndent(l, "", "  ")
	if err != nil {
		return err
	}
	return writeSmall(d, filepath.Join(dir, labelName), append(content, '\n'))
}
