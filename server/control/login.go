package control

// These Requests come before the command.
const (
	// Auth adds an identity on the client port, as a client's auth request does. It takes a Credential.
	Auth = "auth"
	// SASL is one step of that exchange on the client port. It takes a Token, and returns one.
	SASL = "sasl"
	// Member opens a connection to the election port. It takes an Introduction.
	Member = "member"
)

// A Credential is what a client would send in an auth request.
type Credential struct {
	Scheme string `json:"scheme"`
	Secret []byte `json:"secret"`
}

// A Token is a message of SASL.
type Token struct {
	Token []byte `json:"token"`
}

// An Introduction shows that the caller is a member of the same ensemble, and has reached the member that it means.
type Introduction struct {
	To    int64  `json:"to"`
	Proof []byte `json:"proof"` // It is derived from the secret that the members share, if they have one.
}

// WhoAmI is the command that returns the caller's Standing. It takes no parameters.
const WhoAmI = "whoami"

// A Standing is what a server makes of its caller.
type Standing struct {
	Server        int64    `json:"server"`     // The id of the server that answers.
	Host          string   `json:"host"`       // The caller's, as the server sees it.
	Identities    []string `json:"identities"` // As a Client has them.
	Administrator bool     `json:"administrator"`
}
