package pgtest

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func TestAServerKeepsItsDataAcrossAStopAndACrash(t *testing.T) {
	s := NewServer(t)
	for i, halt := range []func(){s.Stop, s.Crash} {
		if err := execute(s.URL(), fmt.Sprintf("CREATE TABLE t%d ()", i)); err != nil {
			t.Fatal(err)
		}
		if halt(); execute(s.URL(), "SELECT 1") == nil {
			t.Fatal("the server still answers")
		}
		s.Start(t)
		if err := execute(s.URL(), fmt.Sprintf("TABLE t%d", i)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAServerGoesWithAProcessThatIsKilled(t *testing.T) {
	const child = "LAPSE_PGTEST_CHILD"
	if os.Getenv(child) != "" {
		fmt.Println(NewServer(t).dir)
		_, _ = os.Stdin.Read(make([]byte, 1)) // until it is killed, or its parent is
		return
	}
	if findBinaries() == "" {
		require(t, errNotInstalled, "")
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	stdin, _ := cmd.StdinPipe()
	defer stdin.Close()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	s := &Server{dir: strings.TrimSpace(line)}
	pool := Connect(t, s.URL())
	if err := pool.Ping(t.Context()); err != nil {
		t.Fatalf("the child said %q: %v", line, err)
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	for end := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(s.dir); os.IsNotExist(err) {
			break
		} else if time.Now().After(end) {
			t.Fatal("the server's folder is still there")
		}
	}
	if pool.Ping(t.Context()) == nil {
		t.Error("the server still answers on an open connection")
	}
}
