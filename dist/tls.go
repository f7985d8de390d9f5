package dist

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/trainer/trainer/internal/flags"
)

// MutualTLS returns a configuration for Node.TLS from PEM files. Both ends of a
// connection must then show a certificate that the authority signed, and that of
// a ps must name the host under which it is listed.
func MutualTLS(certFile, keyFile, caFile string) (*tls.Config, error) {
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("TLS certificate %s and key %s: %w", certFile, keyFile, err)
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("TLS authority: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("TLS authority %s holds no PEM certificate", caFile)
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{cert},
		RootCAs: authorities, ClientCAs: authorities, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

// readTLS returns nil if the flags ask for none.
func readTLS(r *flags.Reader) (*tls.Config, error) {
	cert, key, ca := r.String("tls-cert"), r.String("tls-key"), r.String("tls-ca")
	if (cert == "") != (key == "") || (cert == "") != (ca == "") {
		r.Fail("--tls-cert, --tls-key and --tls-ca must be given together")
	}
	if r.Err != nil || cert == "" {
		return nil, r.Err
	}
	return MutualTLS(cert, key, ca)
}
