package admin

// commands is sorted by name.
var commands = []command{
	{"restore rest", (*call).restore, needsQuorum | needsRoot | needsPost},
	{"ruok", func(*call) (object, error) { return nil, nil }, needsQuorum},
	{"snapshot snap", (*call).snapshot, needsQuorum | needsRoot},
}
