package pgtest

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var errNotInstalled = errors.New("found no PostgreSQL binaries to start a server from")

// A Server is a PostgreSQL that this process started. One goroutine at a time may
// stop or start it.
type Server struct {
	bin, dir string
	settings []string
	attr     *syscall.SysProcAttr

	reaper   *exec.Cmd
	lifeline io.Closer // the reaper acts when this is closed

	process *os.Process // nil while it is stopped
	exited  chan struct{}
}

// NewServer starts a server for one test, and removes it when the test ends. It
// syncs, unless one of the settings ("name=value") says otherwise.
func NewServer(t testing.TB, settings ...string) *Server {
	t.Helper()
	s, err := create(os.TempDir(), settings, (*Server).initialize)
	require(t, err, "; this test needs a server of its own")
	t.Cleanup(s.remove)
	return s
}

// URL returns the server's address, which stays the same across restarts. Its
// user is a superuser, and any other role gets in without a password too.
func (s *Server) URL() string {
	return "postgres:///postgres?user=postgres&port=5432&sslmode=disable&host=" + url.PathEscape(s.dir)
}

// Stop ends all sessions and shuts the server down cleanly.
func (s *Server) Stop() { s.halt(syscall.SIGINT) }

// Crash ends the server without a checkpoint, so that Start has to recover.
func (s *Server) Crash() { s.halt(syscall.SIGQUIT) }

// Start starts a server that was stopped, and waits until it answers.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	require(t, s.start(), "")
}

// reap is the script that removes a server. It waits for the end of its input,
// which comes with the end of this process, however that ends.
const reap = `read _; "$1/pg_ctl" stop --silent --mode immediate --pgdata "$2/data"; cd /; rm -rf "$2"`

// create starts a server in a new folder under root, where makeData makes the folder "data".
func create(root string, settings []string, makeData func(*Server) error) (_ *Server, err error) {
	s := &Server{bin: findBinaries(), settings: settings}
	if s.bin == "" {
		return nil, errNotInstalled
	}
	// The folder of a test would be too long for the path of a socket.
	s.dir, err = os.MkdirTemp(root, "lapse-pg")
	if err != nil {
		return nil, err
	}
	if err = s.startReaper(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err = makeData(s); err == nil {
		err = s.start()
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *Server) startReaper() (err error) {
	s.attr, err = confine(s.dir)
	if err != nil {
		return err
	}
	s.reaper = s.command("/bin/sh", "-c", reap, "reap", s.bin, s.dir)
	s.lifeline, err = s.reaper.StdinPipe()
	if err != nil {
		return err
	}
	return s.reaper.Start()
}

func (s *Server) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.attr
	return cmd
}

// run runs one of PostgreSQL's programs to its end.
func (s *Server) run(program string, args ...string) error {
	if out, err := s.command(filepath.Join(s.bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

func (s *Server) start() error {
	if s.process != nil {
		return errors.New("the server is running already")
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	args := []string{"-D", "data", "-k", s.dir, "-p", "5432", "-c", "listen_addresses=", "-c", "max_connections=300"}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	cmd := s.command(filepath.Join(s.bin, "postgres"), args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // the log says more
		close(exited)
	}()
	for timeout := time.After(patience); ; {
		if err = execute(s.URL(), "SELECT 1"); err == nil {
			return nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-exited:
		case <-timeout:
		}
		s.Crash()
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("the server did not start: %w\n%s", err, text)
	}
}

func (s *Server) halt(signal os.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal) // it fails only if the server has exited
		<-s.exited
		s.process = nil
	}
}

func (s *Server) remove() {
	s.Crash()
	s.lifeline.Close()
	_ = s.reaper.Wait() // at worst a temporary folder is left
}

// findBinaries returns the folder of the server's programs, or "".
func findBinaries() string {
	if runtime.GOOS == "windows" { // which has neither the signals nor the shell
		return ""
	}
	var dirs []string
	if out, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(out)))
	}
	dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	slices.Reverse(debian) // newest first
	for _, dir := range append(dirs, debian...) {
		lacks := func(program string) bool {
			_, err := exec.LookPath(filepath.Join(dir, program))
			return err != nil
		}
		if filepath.IsAbs(dir) && !slices.ContainsFunc([]string{"initdb", "postgres", "pg_ctl"}, lacks) {
			return dir
		}
	}
	return ""
}
