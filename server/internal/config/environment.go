package config

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kubernetes gives every pod a set of variables for each service in its namespace. For a
// service named zabkeeper-client they are ZABKEEPER_CLIENT_SERVICE_HOST,
// ZABKEEPER_CLIENT_PORT_2181_TCP_ADDR and the like, and ZABKEEPER_CLIENT_PORT=tcp://10.0.0.1:2181.
// The last is also the variable of a setting, so only its value tells the two apart.
var (
	serviceVariable = regexp.MustCompile(`_SERVICE_(HOST|PORT(_.+)?)$|_PORT_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?$`)
	serviceURL      = regexp.MustCompile(`^(tcp|udp|sctp)://`)
)

// belongsToOthers reports whether a variable with our prefix is meant for Kubernetes's
// service discovery or for ZabKeeper's client commands.
func belongsToOthers(variable, value string) bool {
	return variable == "ZABKEEPER_SERVER" || variable == "ZABKEEPER_AUTH" ||
		serviceVariable.MatchString(variable) || strings.HasSuffix(variable, "_PORT") && serviceURL.MatchString(value)
}

// readEnvironment returns an entry for each variable that is set and not empty. Those of the
// official image come first, so that a ZABKEEPER_* variable for the same setting replaces them.
func (l *loader) readEnvironment(getenv func(string) string) ([]entry, error) {
	entries, err := readImageVariables(getenv)
	sp := l.spelling(variableOf, "_")
	values := map[string]string{}
	for _, variable := range variablesToAskFor(sp) {
		if value := getenv(variable); value != "" {
			values[variable] = value
		}
	}
	for _, variable := range slices.Sorted(maps.Keys(values)) {
		value := values[variable]
		if belongsToOthers(variable, value) {
			continue
		}
		if name := sp.nameOf(variable); name != "" {
			entries = append(entries, entry{source: fromEnvironment, origin: variable, key: name, value: value})
		} else { // The value is dropped, since it may be a secret.
			entries = append(entries, entry{source: fromEnvironment, origin: unknownVariable, key: variable})
		}
	}
	return entries, err
}

// unknownVariable is the origin of an entry whose key is a variable that names no setting.
const unknownVariable = "environment"

// variablesToAskFor lists the variables that may be set, since getenv cannot list them. They
// are those of the single settings, those of the families with the numbers 0 to 255, and any
// other with our prefix that the process has. Only names are taken from the process.
func variablesToAskFor(sp spelling) []string {
	variables := slices.AppendSeq(slices.Collect(maps.Keys(sp.names)), maps.Keys(sp.families))
	for _, family := range []string{"server.", "group.", "weight.", "authProvider.", "superUser."} {
		prefix := variableOf(family)
		for n := range 256 {
			variables = append(variables, prefix+strconv.Itoa(n))
		}
	}
	for _, pair := range os.Environ() {
		if variable, _, _ := strings.Cut(pair, "="); strings.HasPrefix(strings.ToUpper(variable), variablePrefix) {
			variables = append(variables, variable)
		}
	}
	return variables
}
