package control

import "time"

const (
	// LogLevel is the command that shows or sets the level of the log. It takes a LevelChange, and returns LogLevels.
	LogLevel = "log_level"
	// Reload is the command that does what SIGHUP does. It takes a Choice, and returns Reloads.
	Reload = "reload"
)

// A Choice says which members a command is for. The zero value is the member that gets the command.
type Choice struct {
	All    bool   `json:"all,omitempty"`
	Member *int64 `json:"member,omitempty"`
}

// Levels are the levels of the log, from the one with the most lines.
var Levels = []string{"debug", "info", "warn", "error"}

// DefaultLevel stands for the level that a member's settings give.
const DefaultLevel = "default"

// A LevelChange without a Level changes nothing.
type LevelChange struct {
	Choice
	Level string        `json:"level,omitempty"`
	For   time.Duration `json:"for_ns,omitempty"` // 0 is until the next change or restart.
}

// LogLevels has the level of each chosen member.
type LogLevels struct {
	Members []MemberLevel `json:"members"`
	Unseen  []Unseen      `json:"unseen"`
}

// A MemberLevel is the level of one member's log.
type MemberLevel struct {
	ID      int64  `json:"id"`
	Level   string `json:"level"`
	Default string `json:"default"`
	// A level that holds for a limited time has the time that is left, and the level that follows.
	LeftMs int64  `json:"left_ms,omitempty"`
	Then   string `json:"then,omitempty"`
}

// Reloads has the outcome on each chosen member.
type Reloads struct {
	Members []MemberReload `json:"members"`
	Unseen  []Unseen       `json:"unseen"`
}

// A MemberReload is the outcome of a reload on one member. It names settings, and never gives their values.
type MemberReload struct {
	ID          int64           `json:"id"`
	Reloaded    []string        `json:"reloaded"`
	Failed      []ReloadFailure `json:"failed"`
	NeedRestart []string        `json:"need_restart"`
}

// A ReloadFailure is something of which the old version stays in force.
type ReloadFailure struct {
	What  string `json:"what"`
	Error string `json:"error"`
}
