package gss

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"
)

func TestLoginKeys(t *testing.T) {
	const rc4, aes128, aes256 = etypeID.RC4_HMAC, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA1_96
	keys := keytab.New()
	for i, e := range []struct {
		name    string
		version uint8
		etype   int32
	}{{"a", 1, rc4}, {"a", 1, aes128}, {"a", 2, aes128}, {"b", 1, aes256}, {"c", 1, rc4}} {
		if err := keys.AddEntry(e.name, "R", string('0'+rune(i)), time.Unix(int64(i), 0), e.version, e.etype); err != nil {
			t.Fatal(err)
		}
	}
	for principal, want := range map[string]int32{"a@R": aes128, "b@R": aes256, "c@R": rc4, "B@r": aes256} {
		if _, got := loginKeys(keys, principal); !slices.Equal(got, []int32{want}) {
			t.Errorf("%s asks for %v", principal, got)
		}
	}
	own, _ := loginKeys(keys, "a@R")
	for version, entry := range map[int]int{1: 1, 2: 2, 9: 2} {
		key, _, err := own.GetEncryptionKey(types.NewPrincipalName(1, "a"), "R", version, aes128)
		if !slices.Equal(key.KeyValue, keys.Entries[entry].Key.KeyValue) {
			t.Errorf("version %d does not give key %d: %v", version, entry, err)
		}
	}
}

func TestADamagedKeyTabIsNotQuoted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "keytab")
	if err := os.WriteFile(file, []byte("\x05\x02\x00\x00\x01\x00the key"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := readKeyTab(file); err == nil || strings.Contains(err.Error(), "the key") {
		t.Errorf("got %v", err)
	}
}
