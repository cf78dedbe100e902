package config

import (
	"fmt"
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
		if !strings.HasPrefix(flag, "--") || isJVMOption(flag) {
			rest = append(rest, args[i])
			continue
		}
		name := l.spelling(flagOf, "-").nameOf(flag)
		s := l.find(name)
		switch {
		case name == "":
			return nil, nil, fmt.Errorf("%s: unknown flag %+q%s", commandLine, flag, l.suggestSpelled(flag, flagOf))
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
