package control

// Roles is the command that returns every member's role as MemberRoles. It takes no parameters.
const Roles = "roles"

// MemberRoles maps the members' ids to their roles.
type MemberRoles struct {
	Roles  map[int64]string `json:"roles"`
	Unseen []Unseen         `json:"unseen"`
}
