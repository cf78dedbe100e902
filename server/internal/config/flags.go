package config

import (
	"fmt"
	"os"
	"strings"
)

// CheckFlags returns an error if a command line has a --flag that is unknown or lacks its value.
func CheckFlags(args []string) error {
	_, _, err := Reader{}.newLoader().readFlags(args)
	return err
}

// readFlags takes the flags such as --tick-time=2000 out of a command line. It returns the
// other words for readProperties. pflag cannot do this, because it must know every flag
// beforehand and would take a JVM's -server for a run of one-letter flags.
func (l *loader) readFlags(args []string) (flags []entry, rest []string, err error) {
	for i := 0; i < len(args); i++ {
		flag, value, hasValue := strings.Cut(args[i], "=")
		if !strings.HasPrefix(flag, "--") && isSettingFlag("-"+flag) { // It would be ignored as a JVM's flag.
			return nil, nil, fmt.Errorf("%s: %s needs two dashes", commandLine, flag)
		}
		if !strings.HasPrefix(flag, "--") || isJVMOption(flag) {
			rest = append(rest, args[i])
			continue
		}
		name := l.spelling(flagOf, "-").nameOf(flag)
		s := l.find(name)
		switch {
		case name == "":
			return nil, nil, l.unknownFlag(flag)
		case hasValue:
		case s != nil && s.isBoolean():
			value = "true"
		case i+1 == len(args), strings.HasPrefix(args[i+1], "--"), strings.HasPrefix(args[i+1], "-D"), s != nil && s.class != honoured:
			// Nothing checks the value of a setting without effect, so it could swallow the name of zoo.cfg.
			return nil, nil, fmt.Errorf("%s: %s needs a value, as in %[2]s=VALUE", commandLine, flag)
		default:
			i++
			value = args[i]
		}
		flags = append(flags, entry{source: fromFlag, origin: flag, key: name, value: value})
	}
	return flags, rest, nil
}

// unknownFlag quotes a flag only as far as a blank or a colon, because its value may follow, and be a secret.
func (l *loader) unknownFlag(flag string) error {
	if end := strings.IndexAny(flag, " \t:"); end >= 0 {
		flag = flag[:end]
		if isSettingFlag(flag) {
			return fmt.Errorf("%s: %s and its value must be joined by = or be two arguments", commandLine, flag)
		}
	}
	return fmt.Errorf("%s: unknown flag %+q%s", commandLine, flag, l.suggestSpelled(flag, flagOf))
}

// checkFileArguments returns an error unless the arguments that are not flags can be the name of one
// zoo.cfg. It quotes none of them whole, because a stray argument may be a secret.
func checkFileArguments(files []string) error {
	for _, file := range files {
		key, _, hasValue := strings.Cut(file, "=")
		if _, err := os.Stat(file); hasValue && err != nil {
			return fmt.Errorf("%s: %q begins an argument that is neither a file nor a flag; a setting is given as --tick-time=2000", commandLine, key+"=")
		}
	}
	if len(files) > 1 {
		return fmt.Errorf("%s: expected one configuration file, but %d arguments are not flags", commandLine, len(files))
	}
	return nil
}
