package container

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	no  = []string{"no", "false", "0"}
	yes = []string{"yes", "true", "1"}
)

// bitnami lists the variables of Bitnami's image that can restrict access, each with the values
// that restrict nothing.
var bitnami = map[string][]string{
	"ZOO_ENABLE_AUTH":         no,
	"ZOO_ENABLE_QUORUM_AUTH":  no,
	"ZOO_TLS_CLIENT_ENABLE":   no,
	"ZOO_TLS_QUORUM_ENABLE":   no,
	"ZOO_ENABLE_ADMIN_SERVER": yes,
}

// RefuseBitnami returns an error for each variable of Bitnami's image that may ask for a
// protection. A server that ignored such a variable would be more open than its operator meant.
func RefuseBitnami(environ []string) error {
	var errs []error
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		value = strings.ToLower(strings.TrimSpace(value))
		harmless, isSwitch := bitnami[name]
		// Bitnami reads ZOO_CFG_ followed by a key of zoo.cfg. Every such key has a small letter, which
		// tells it from ZOO_CFG_EXTRA or a user's own ZOO_CFG_FILE.
		isSetting := strings.HasPrefix(name, "ZOO_CFG_") && name != strings.ToUpper(name)
		if value != "" && (isSetting || isSwitch && !slices.Contains(harmless, value)) {
			errs = append(errs, fmt.Errorf("%s belongs to Bitnami's image and would not be obeyed: "+
				"put its settings into ZOO_CFG_EXTRA or zoo.cfg, and remove it", name))
		}
	}
	return errors.Join(errs...)
}
