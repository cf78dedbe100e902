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

// bitnami has the switches of Bitnami's image that restrict access, and the
// values with which they do not.
var bitnami = map[string][]string{
	"ZOO_ENABLE_AUTH":         no,
	"ZOO_ENABLE_QUORUM_AUTH":  no,
	"ZOO_TLS_CLIENT_ENABLE":   no,
	"ZOO_TLS_QUORUM_ENABLE":   no,
	"ZOO_ENABLE_ADMIN_SERVER": yes,
}

// RefuseBitnami names each variable of Bitnami's image that may ask for a
// protection, since a server that ignored it would be more open than was meant.
func RefuseBitnami(environ []string) error {
	var errs []error
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		value = strings.ToLower(strings.TrimSpace(value))
		harmless, isSwitch := bitnami[name]
		// Every key of zoo.cfg has a small letter, unlike ZOO_CFG_EXTRA or a user's own ZOO_CFG_FILE.
		isSetting := strings.HasPrefix(name, "ZOO_CFG_") && name != strings.ToUpper(name)
		if value != "" && (isSetting || isSwitch && !slices.Contains(harmless, value)) {
			errs = append(errs, fmt.Errorf("%s belongs to Bitnami's image and would not be obeyed: "+
				"put its settings into ZOO_CFG_EXTRA or zoo.cfg, and remove it", name))
		}
	}
	return errors.Join(errs...)
}
