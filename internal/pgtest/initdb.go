package pgtest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// initdb takes most of a second, and each package of tests needs a server. So what it makes
// is kept as an archive in the user's cache, and unpacked from then on.

var initdbArgs = []string{"--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"}

// initialize makes the folder "data", with empty databases.
func (s *Server) initialize() error {
	archive, err := s.archivePath()
	if err != nil {
		return s.run("initdb", initdbArgs...)
	}
	if s.unpack(archive) == nil {
		return nil
	}
	if err := os.RemoveAll(filepath.Join(s.dir, "data")); err != nil {
		return err
	}
	if err := s.run("initdb", initdbArgs...); err != nil {
		return err
	}
	_ = s.pack(archive) // without it the next server is only slower to start
	return nil
}

// archivePath returns a path that differs for each build of the server.
func (s *Server) archivePath() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	program, err := os.Stat(filepath.Join(s.bin, "postgres"))
	if err != nil {
		return "", err
	}
	id := sha256.Sum256(fmt.Append(nil, s.bin, program.Size(), program.ModTime().Unix(), strings.Join(initdbArgs, " ")))
	return filepath.Join(cache, "lapse", fmt.Sprintf("initdb-%x.tar", id[:8])), nil
}

// unpack hands tar the open file, since the server's user may be unable to reach it.
func (s *Server) unpack(archive string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	tar := s.command("tar", "-xf", "-", "data")
	tar.Stdin = file
	return tar.Run()
}

// pack gives the archive its name only once it is whole, since other processes may look.
func (s *Server) pack(archive string) error {
	if err := os.MkdirAll(filepath.Dir(archive), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(archive), "initdb-*.part")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	tar := s.command("tar", "-cf", "-", "data")
	tar.Stdout = file
	if err := errors.Join(tar.Run(), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), archive)
}
