package bundle

import (
	"crypto/sha256"
	"encoding/json"
	"math/big"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const maxLabel = validation.DNS1123LabelMaxLength

// joinName shortens as OLM v1 does, which leaves the dash out of its count: the
// result can have 64 characters.
func joinName(base, suffix string) string {
	if len(base)+len(suffix) > maxLabel {
		base = base[:maxLabel-1-len(suffix)]
	}
	return base + "-" + suffix
}

// digest is OLM v1's hash of a JSON text.
func digest(text []byte) string {
	sum := sha256.Sum224(append(text, '\n'))
	return new(big.Int).SetBytes(sum[:]).Text(36)
}

func roleName(csv, account string, permission v1alpha1.StrategyDeploymentPermissions) string {
	// The entry holds only strings, so encoding cannot fail.
	text, _ := json.Marshal(permission)
	return joinName(csv+"-"+account, digest(text))
}

func webhookName(w v1alpha1.WebhookDescription) string {
	return strings.TrimSuffix(w.GenerateName, "-")
}

// serverNames are the names of what a Deployment needs in order to serve
// webhooks or APIs. A cert-manager Certificate is named as its Secret.
type serverNames struct{ service, secret, issuer string }

// serverNames are OLM v1's, unless its Service name would be invalid, or
// shared with another Deployment. A hash of the Deployment's name then sets it apart.
func (b *Bundle) serverNames(deployment string) serverNames {
	service := olmServiceName(deployment)
	if len(validation.IsDNS1035Label(service)) > 0 || b.sharesServiceName(deployment) {
		service = hashedServiceName(deployment)
	}
	secret := joinName(service, "cert")
	return serverNames{service: service, secret: secret, issuer: joinName(secret, "selfsigned-issuer")}
}

func (b *Bundle) sharesServiceName(deployment string) bool {
	for other := range b.servers() {
		if other != deployment && olmServiceName(other) == olmServiceName(deployment) {
			return true
		}
	}
	return false
}

func olmServiceName(deployment string) string {
	return joinName(strings.ReplaceAll(deployment, ".", "-"), "service")
}

func hashedServiceName(deployment string) string {
	suffix := "-" + digest([]byte(deployment))[:8] + "-service"
	base := strings.ReplaceAll(deployment, ".", "-")
	// A Service's name starts with a letter.
	if base == "" || base[0] < 'a' {
		base = "x" + base
	}
	length := min(len(base), maxLabel-len(suffix))
	return base[:length] + suffix
}
