// Package precedence decides, with viper, which value of a setting counts when several
// sources give one. It is a package of its own so that servertest does not import viper.
package precedence

import (
	"encoding/hex"

	"github.com/spf13/viper"
)

// Resolve returns the value that counts for each name. The sources are listed from the
// weakest to the strongest. A value can be of any type, so it can say where it came from.
//
// zoo.cfg beats a JVM property because it does in Apache: QuorumPeerConfig.parseProperties
// calls System.setProperty for each line of the file that it does not know itself.
func Resolve[V any](defaults, properties, file, environment, flags map[string]V) map[string]V {
	v := viper.New()
	for name, value := range defaults {
		v.SetDefault(key(name), value)
	}
	// The environment is merged like a file. Viper's BindEnv can read only the process's own
	// variables, and the caller of config.Load may supply others.
	for _, source := range []map[string]V{properties, file, environment} {
		values := map[string]any{}
		for name, value := range source {
			values[key(name)] = value
		}
		_ = v.MergeConfigMap(values) // It always returns nil.
	}
	for name, value := range flags {
		v.Set(key(name), value)
	}

	winners := map[string]V{}
	for _, k := range v.AllKeys() {
		name, _ := hex.DecodeString(k) // Every key was made by the function key.
		winners[string(name)] = v.Get(k).(V)
	}
	return winners
}

// key returns viper's key for a name. Viper folds case and nests on dots, and ZooKeeper does
// neither. Given the names as they are, viper would take superUser.a and superUser.A for one
// setting, and would lose one of jute.maxbuffer and jute.maxbuffer.extrasize.
func key(name string) string { return hex.EncodeToString([]byte(name)) }
