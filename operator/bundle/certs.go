package bundle

import (
	"fmt"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/operator/bundle/internal/selfsigned"
)

// CertProvider says who makes the serving certificates of webhooks and APIServices.
type CertProvider string

const (
	// SelfSigned puts a CA and keys into the output, so the cluster needs nothing.
	SelfSigned CertProvider = "self-signed"
	// CertManager adds an Issuer and a Certificate, and has cert-manager inject the CA.
	CertManager CertProvider = "cert-manager"
	// OpenShift annotates objects for OpenShift's service CA.
	OpenShift CertProvider = "openshift"
	// NoCerts mounts no certificate and sets no CA.
	NoCerts CertProvider = "none"
)

const (
	certManagerCAAnnotation   = "cert-manager.io/inject-ca-from"
	openShiftCAAnnotation     = "service.beta.openshift.io/inject-cabundle"
	openShiftSecretAnnotation = "service.beta.openshift.io/serving-cert-secret-name"

	caKey = "ca.crt"
	// olmCAKey is where operators written for OLM v0 look for the CA.
	olmCAKey = "olmCAKey"
	// maxCommonName is X.509's limit. Clients check the DNS names instead.
	maxCommonName = 64
)

func (c *converter) addCertificate(s *server) error {
	host := s.service + "." + c.opts.Namespace
	hosts := []string{host, host + ".svc", host + ".svc.cluster.local"}
	commonName := host
	if len(commonName) > maxCommonName {
		commonName = s.service
	}

	switch c.opts.Certs {
	case SelfSigned:
		return c.addSelfSigned(s, commonName, hosts)
	case CertManager:
		c.addCertManaged(s, commonName, hosts)
	case OpenShift:
		s.caAnnotations = map[string]string{openShiftCAAnnotation: "true"}
	case NoCerts:
		c.warnf("the Service %s gets no certificate; "+
			"the API server cannot call it until you provide one and its caBundle", s.service)
	}
	return nil
}

func (c *converter) addCertManaged(s *server, commonName string, hosts []string) {
	const apiVersion = "cert-manager.io/v1"
	s.caAnnotations = map[string]string{certManagerCAAnnotation: c.opts.Namespace + "/" + s.secret}

	issuer := map[string]any{"selfSigned": map[string]any{}}
	c.put(untyped(apiVersion, "Issuer", c.meta(s.issuer), issuer))

	var dnsNames []any
	for _, host := range hosts {
		dnsNames = append(dnsNames, host)
	}
	certificate := map[string]any{
		"secretName":  s.secret,
		"issuerRef":   map[string]any{"name": s.issuer},
		"commonName":  commonName,
		"dnsNames":    dnsNames,
		"usages":      []any{"server auth"},
		"duration":    "17520h0m0s",
		"renewBefore": "24h0m0s",
	}
	c.put(untyped(apiVersion, "Certificate", c.meta(s.secret), certificate))
}

func (c *converter) addSelfSigned(s *server, commonName string, hosts []string) error {
	store := selfsigned.Store{Dir: c.opts.CertDir}
	cert, err := store.Certificate(filepath.Join(c.opts.Namespace, s.service), commonName, hosts, c.now)
	if err != nil {
		return fmt.Errorf("certificate for the Service %s: %w", s.service, err)
	}
	s.caBundle = cert.CA
	s.certDigest = digest(cert.Cert)
	c.add(corev1.SchemeGroupVersion.WithKind("Secret"), &corev1.Secret{
		ObjectMeta: c.meta(s.secret),
		Type:       corev1.SecretTypeTLS,
		Data: map[string][]byte{
			corev1.TLSCertKey:       cert.Cert,
			corev1.TLSPrivateKeyKey: cert.Key,
			caKey:                   cert.CA,
			olmCAKey:                cert.CA,
		},
	})
	return nil
}
