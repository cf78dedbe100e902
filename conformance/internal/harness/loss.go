package harness

import (
	"fmt"
	"slices"
	"syscall"
)

// A Loss is a way in which an ensemble loses its leader.
type Loss string

// The kinds of loss.
const (
	Stopped    Loss = "SIGTERM"
	HandedOver Loss = "transfer" // Only ZabKeeper can do this, and the members need Administered.
	Killed     Loss = "kill"
	Frozen     Loss = "freeze"
	CutOff     Loss = "cut"
	DiskHung   Loss = "disk" // The members need Config.Disk.
)

// Lose makes a loss happen to a member. It does not wait for the others to notice.
func (n *Network) Lose(s *Server, how Loss) error {
	switch how {
	case Stopped:
		return s.cmd.Process.Signal(syscall.SIGTERM)
	case HandedOver:
		return n.Transfer(n.Without(s)[0].ID)
	case Killed:
		s.Kill()
	case Frozen:
		return s.Freeze()
	case CutOff:
		n.Isolate(s)
	case DiskHung:
		s.Disk.Hang()
	default:
		return fmt.Errorf("unknown loss %q", how)
	}
	return nil
}

// Regain undoes Lose, and returns when every member serves. A process that has ended is started as the given kind.
func (n *Network) Regain(s *Server, how Loss, kind Kind) (err error) {
	switch how {
	case Stopped, Killed:
		if _, err = s.Wait(); err == nil {
			err = s.Start(kind)
		}
	case Frozen:
		err = s.Thaw()
	case CutOff:
		n.Heal()
	case DiskHung:
		s.Disk.Resume()
	}
	if err == nil {
		_, err = n.Leader()
	}
	return err
}

// Administered returns cfg with what Transfer needs.
func Administered(cfg Config) Config {
	cfg.Admin, cfg.Settings = true, append(slices.Clip(cfg.Settings), Administrator)
	return cfg
}
