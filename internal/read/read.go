// Package read turns files, folders and archives into evidence. It opens no socket and resolves no name.
package read

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Limits on what an archive may unpack to, and on a file that must be held whole.
const (
	maxUnpacked = 8 << 30
	maxNesting  = 3
	maxText     = 512 << 20
)

// sniffLength is how much of a file decides what it is.
const sniffLength = 64 << 10

// Reader collects evidence from its inputs, in order: a later fact replaces an earlier one.
type Reader struct {
	// Namespace is that of objects and commands which name none. Context picks one cluster's commands from a transcript.
	Namespace, Context string

	Evidence evidence.Evidence
	// Saved is the target of the last bundle read, if there was one.
	Saved *evidence.Target
}

// Path reads a file, or all files under a folder.
func (r *Reader) Path(name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return unreadable(name, err)
	}
	if !info.IsDir() {
		return r.file(name, true)
	}
	root := name + string(filepath.Separator) // follows a link that was named itself
	return filepath.WalkDir(root, func(inner string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return unreadable(inner, err)
		case inner != root && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return filepath.SkipDir
		case strings.HasPrefix(entry.Name(), "."):
			return nil
		}
		if info, err := os.Stat(inner); err == nil && info.Mode().IsRegular() {
			return r.file(inner, false)
		}
		return nil
	})
}

func unreadable(name string, err error) error {
	var pathError *fs.PathError
	if errors.As(err, &pathError) {
		err = pathError.Err
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}

func (r *Reader) file(name string, named bool) error {
	file, err := os.Open(name)
	if err != nil {
		return unreadable(name, err)
	}
	defer func() { _ = file.Close() }()
	return r.stream(input{name: name, named: named}, file)
}

// Stream reads one file's content, such as standard input.
func (r *Reader) Stream(name string, content io.Reader) error {
	return r.stream(input{name: name, named: true}, content)
}

// input is a file on its way in.
type input struct {
	name string
	// named says that the user named this very file, so it is an error if it is of no readable kind.
	named   bool
	nesting int
}

func (r *Reader) stream(in input, content io.Reader) error {
	buffered := bufio.NewReaderSize(content, sniffLength)
	head, err := buffered.Peek(sniffLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return unreadable(in.name, err)
	}
	isGzip, isTar := bytes.HasPrefix(head, []byte{0x1f, 0x8b}), len(head) > 262 && string(head[257:262]) == "ustar"
	switch {
	case (isGzip || isTar) && in.nesting >= 2*maxNesting:
		return fmt.Errorf("%s: archives are nested more than %d deep", in.name, maxNesting)
	case isGzip:
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("%s: damaged gzip file: %w", in.name, err)
		}
		in.nesting++
		limited := &limitedReader{unpacked, maxUnpacked, fmt.Errorf("it unpacks to more than %d GiB", maxUnpacked>>30)}
		if err := r.stream(in, limited); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, limited); err != nil { // the checksum comes last
			return fmt.Errorf("%s: damaged gzip file: %w", in.name, err)
		}
		return nil
	case isTar:
		return r.archive(in, buffered)
	default:
		return r.text(in, buffered)
	}
}

func (r *Reader) archive(in input, content io.Reader) error {
	members := tar.NewReader(content)
	for {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: damaged archive: %w", in.name, err)
		}
		// macOS adds a ._NAME member to each file.
		if header.Typeflag != tar.TypeReg || strings.HasPrefix(path.Base(header.Name), ".") {
			continue
		}
		if err := r.stream(input{name: path.Clean(header.Name), nesting: in.nesting + 1}, members); err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
	}
}

// limitedReader fails at its limit, where io.LimitReader would pass off what was cut short as whole.
type limitedReader struct {
	io.Reader
	left    int64
	tooMuch error
}

func (l *limitedReader) Read(buffer []byte) (int, error) {
	n, err := l.Reader.Read(buffer)
	if l.left -= int64(n); l.left < 0 {
		return 0, l.tooMuch
	}
	return n, err
}
