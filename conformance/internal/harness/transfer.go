package harness

import "strconv"

// Administrator is a line for Config.Settings. It makes a super user of the one whose credential is AdministratorAuth.
const (
	Administrator     = "DigestAuthenticationProvider.superDigest=super:lK75jTNcA+U9vtVEw5vB51mj/w4="
	AdministratorAuth = "digest:super:secret"
)

// Transfer runs `zabkeeper leader transfer`, and returns once the member with this id leads. The members need
// the setting Administrator.
func (e Ensemble) Transfer(id int) error {
	_, err := Command(AdministratorAuth, "leader", "transfer", "--to", strconv.Itoa(id), "--auth-file", "-", e.ConnectString())
	return err
}
