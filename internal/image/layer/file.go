package layer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// File is one entry of a layer. At most one of Data, Source, Link and Dir is set.
type File struct {
	Path       string // in the image, with forward slashes; a leading one is optional
	Data       []byte // the content
	Source     string // a file on disk that holds the content
	Link       string // the target of a symbolic link
	Dir        bool   // a directory; needed only for one that is empty
	Executable bool   // mode 0755 rather than 0644
	// Keep, on a directory, repeats what a lower layer says of it.
	Keep *Attributes
}

// Attributes are a directory's permissions and owner.
type Attributes struct {
	Mode     int64
	UID, GID int
}

// Tree lists the file or directory at source as it would lie at target in an
// image. Symbolic links below source stay links.
func Tree(source, target string) ([]File, error) {
	root, err := filepath.EvalSymlinks(source)
	if err != nil {
		return nil, err
	}
	var files []File
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative, err := filepath.Rel(root, name)
		if err != nil {
			return err
		}
		file, err := FromDisk(name, path.Join(target, filepath.ToSlash(relative)), entry)
		files = append(files, file)
		return err
	})
	return files, err
}

// FromDisk describes the directory entry at source as a File at target.
func FromDisk(source, target string, entry fs.DirEntry) (File, error) {
	switch {
	case entry.IsDir():
		return File{Path: target, Dir: true}, nil
	case entry.Type() == fs.ModeSymlink:
		link, err := os.Readlink(source)
		return File{Path: target, Link: filepath.ToSlash(link)}, err
	case entry.Type().IsRegular():
		info, err := entry.Info()
		if err != nil {
			return File{}, err
		}
		return File{Path: target, Source: source, Executable: info.Mode()&0o100 != 0}, nil
	default:
		return File{}, fmt.Errorf("%s is a socket, pipe or device, which cannot go into an image; move it away", source)
	}
}

// arrange cleans the paths, adds parent directories and sorts.
func arrange(files []File) ([]File, error) {
	byPath := map[string]File{}
	add := func(f File) error {
		if other, ok := byPath[f.Path]; ok && (!other.Dir || !f.Dir) {
			return fmt.Errorf("two files would be at /%s in the image; give one of them another path", f.Path)
		}
		if byPath[f.Path].Keep == nil {
			byPath[f.Path] = f
		}
		return nil
	}
	for _, f := range files {
		f.Path = strings.TrimPrefix(path.Clean("/"+f.Path), "/")
		if f.Path == "" {
			if f.Dir {
				continue
			}
			return nil, errors.New("a file cannot be the image's root directory; give it a name")
		}
		if err := add(f); err != nil {
			return nil, err
		}
		for dir := path.Dir(f.Path); dir != "."; dir = path.Dir(dir) {
			if err := add(File{Path: dir, Dir: true}); err != nil {
				return nil, err
			}
		}
	}
	byName := func(a, b File) int { return strings.Compare(a.Path, b.Path) }
	return slices.SortedFunc(maps.Values(byPath), byName), nil
}

func (f File) write(tw *tar.Writer) error {
	header := &tar.Header{
		Name:     f.Path,
		Typeflag: tar.TypeReg,
		Mode:     0o644,
		Size:     int64(len(f.Data)),
		ModTime:  time.Unix(0, 0),
	}
	if f.Executable {
		header.Mode = 0o755
	}
	switch {
	case f.Dir:
		attributes := f.dirAttributes()
		header.Name = f.Path + "/"
		header.Typeflag = tar.TypeDir
		header.Mode = attributes.Mode
		header.Uid = attributes.UID
		header.Gid = attributes.GID
	case f.Link != "":
		header.Linkname = f.Link
		header.Typeflag = tar.TypeSymlink
		header.Mode = 0o777
	case f.Source != "":
		return copyFile(tw, header, f.Source)
	}
	if err := tw.WriteHeader(header); err != nil {
		return err
	}
	_, err := tw.Write(f.Data)
	return err
}

func (f File) dirAttributes() Attributes {
	switch {
	case f.Keep != nil:
		return *f.Keep
	case f.Path == "tmp":
		return Attributes{Mode: 0o1777}
	}
	return Attributes{Mode: 0o755}
}

func copyFile(tw *tar.Writer, header *tar.Header, source string) error {
	r, err := os.Open(source)
	if err != nil {
		return err
	}
	defer r.Close()
	info, err := r.Stat()
	if err != nil {
		return err
	}
	header.Size = info.Size()
	if err := tw.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.CopyN(tw, r, header.Size); err != nil {
		return fmt.Errorf("reading %s: %w", source, err)
	}
	return nil
}
