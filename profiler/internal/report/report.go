// Package report writes a signals document to a file, whole or not at all.
package report

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/warpsight/warpsight/signals"
)

// Check reports why a file could not be put at path, and leaves what is there untouched.
func Check(path string) error {
	draft, _, err := newDraft(path)
	if err != nil {
		return err
	}
	return errors.Join(draft.Close(), os.Remove(draft.Name()))
}

// Write replaces the file at path. On an error the old one stays.
func Write(path string, doc *signals.Document) error {
	draft, target, err := newDraft(path)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(draft)
	encoder.SetEscapeHTML(false) // kernel names are full of < and >
	if err = errors.Join(encoder.Encode(doc), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), target)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}

// newDraft creates a file beside the target, which is path or the file that it links to.
func newDraft(path string) (draft *os.File, target string, err error) {
	mode := fs.FileMode(0o666)
	target = path
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, "", err
	case !info.Mode().IsRegular(): // a rename would replace a device, such as /dev/null
		return nil, "", fmt.Errorf("%q is not a regular file", path)
	default:
		mode = info.Mode().Perm()
		if target, err = filepath.EvalSymlinks(path); err != nil {
			return nil, "", err
		}
	}
	dir := filepath.Dir(target)
	draft, err = os.OpenFile(filepath.Join(dir, ".warpsight-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, "", fmt.Errorf("cannot create a file in %q: %w", dir, errors.Unwrap(err))
	}
	return draft, target, nil
}
