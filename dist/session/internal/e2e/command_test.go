//go:build unix

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"

	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/dist/session"
)

func TestTFConfigDescribesAClusterWithoutAPS(t *testing.T) {
	t.Parallel()
	chief, worker := freeAddress(t), freeAddress(t)
	serve := func(job string) *process {
		return start(t, command(t, "trainer serve --cuda -1", fmt.Sprintf(`TF_CONFIG={"cluster": {"chief": [%q], "worker": [%q]}, "task": {"type": %q, "index": 0}}`, chief, worker, job)))
	}
	require.Equal(t, "grpc://"+chief, serve("chief").line)
	var v, y *G.Node
	var log strings.Builder
	s := connect(t, serve("worker"), build(t, func(expr *G.ExprGraph, g *session.Graph) {
		v = zeros(expr, "v", 1)
		g.Device("/job:worker", func() { y = G.Must(G.Exp(v)) })
	}), session.Options{PlacementLog: &log})
	require.Equal(t, []float32{1}, fetch(t, s, nil, y))
	require.Equal(t, "v: (Variable): /job:chief/replica:0/task:0/device:CPU:0\nexp: (Exp): /job:worker/replica:0/task:0/device:CPU:0\n", log.String())
}

func TestMistakesOnTheCommandLine(t *testing.T) {
	t.Parallel()
	for args, why := range map[string]string{
		"serve --job chief":                               "needs --chief-host",
		"serve --job evaluator":                           "ps, worker or chief",
		"serve --job worker":                              "needs --worker-hosts",
		"serve --job worker --worker-hosts a,b":           `task /job:worker/task:0: address "a" is not host:port`,
		"serve --job ps --index 1 --ps-hosts 127.0.0.1:1": "no task /job:ps/task:1",
		"serve --ps-hosts 127.0.0.1:1":                    "say which task",
		"serve --memory lots":                             "--memory must be a size",
		"serve --tls-ca file":                             "must be given together",
		"serve worker":                                    "serve takes only flags",
		"--job ps serve":                                  "after serve",
	} {
		require.Contains(t, output(t, 2, "trainer "+args), why)
	}
	taken := strings.TrimPrefix(start(t, command(t, "trainer serve --cuda -1 --listen "+freeAddress(t))).line, "grpc://")
	require.Contains(t, output(t, 1, "trainer serve --job ps --ps-hosts "+taken), "task /job:ps/task:0 cannot listen")
}

// identity returns a file with a key and a certificate for 127.0.0.1, which is its own authority.
func identity(t *testing.T) (path string, config *tls.Config) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), "identity.pem")
	require.NoError(t, os.WriteFile(path, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600))
	config, err = dist.MutualTLS(path, path, path)
	require.NoError(t, err)
	return path, config
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	path, ours := identity(t)
	_, theirs := identity(t)
	c, r := newCluster(t, fmt.Sprintf("--tls-cert %s --tls-key %[1]s --tls-ca %[1]s", path)), newRelay(t)
	require.Equal(t, []float32{1}, fetch(t, connect(t, c.ps[1], r.Graph, session.Options{TLS: ours}), nil, r.end))
	for _, config := range []*tls.Config{nil, theirs, {RootCAs: ours.RootCAs}, {RootCAs: ours.RootCAs, Certificates: theirs.Certificates}} {
		_, err := session.Connect(t.Context(), c.ps[1].line, r.Graph, session.Options{TLS: config})
		require.ErrorContains(t, err, "cannot reach the server at 127.0.0.1:")
	}
}
