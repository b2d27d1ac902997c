//go:build interop

package harness

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Peer returns the path of a file that `make peers` installed. A missing peer is a failure.
func Peer(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("CRUCIBLE_PEERS"), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("a peer is missing; run make interop: %v", err)
	}
	return path
}

// NodePeer returns the command line of an npm peer.
func NodePeer(t *testing.T, name string, args ...string) []string {
	return append([]string{Peer(t, "node/bin/node"), Peer(t, "node/peers/node_modules/.bin/"+name)}, args...)
}

// MCPEverythingOverHTTP refuses to run outside a loopback-only network, because this server listens
// on every interface. It can also reveal its environment, so it gets none.
func MCPEverythingOverHTTP(t *testing.T, mode, path string) string {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if ip, ok := address.(*net.IPNet); !ok || !ip.IP.IsLoopback() {
			t.Fatal("this test must run inside .ci/isolate, as make interop does")
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	argv := NodePeer(t, "mcp-server-everything", mode)
	server := exec.Command(argv[0], argv[1:]...)
	server.Env = []string{fmt.Sprint("PORT=", free.Addr().(*net.TCPAddr).Port)}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Process.Kill(); server.Wait() })
	Eventually(t, "the server to listen", func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	})
	return fmt.Sprintf(`{"url": "http://%s%s"}`, free.Addr(), path)
}
