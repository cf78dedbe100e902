package container

import (
	"strings"
	"testing"
)

func TestBitnamisSecurityIsRefusedByName(t *testing.T) {
	harmless := []string{"ZOO_ENABLE_AUTH=no", "ZOO_TLS_CLIENT_ENABLE=False\r", "ZOO_TLS_QUORUM_ENABLE=", "ZOO_ENABLE_ADMIN_SERVER=yes",
		"ZOO_CFG_EXTRA=snapCount=5", "ZOO_CFG_FILE=zoo.cfg", "ZOO_SERVER_ID=2"}
	if err := RefuseBitnami(harmless); err != nil {
		t.Error(err)
	}
	for _, pair := range []string{
		"ZOO_ENABLE_AUTH=yes", `ZOO_ENABLE_AUTH="yes"`, "ZOO_ENABLE_QUORUM_AUTH=1", "ZOO_TLS_CLIENT_ENABLE=true", "ZOO_TLS_QUORUM_ENABLE=TRUE",
		"ZOO_ENABLE_ADMIN_SERVER=no", "ZOO_CFG_sessionRequireClientSASLAuth=true", "ZOO_CFG_ssl_keyStore_password=secret",
	} {
		name, _, _ := strings.Cut(pair, "=")
		if err := RefuseBitnami([]string{pair}); err == nil || !strings.HasPrefix(err.Error(), name) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", pair, err)
		}
	}
}
