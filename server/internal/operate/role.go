package operate

import (
	"context"

	"github.com/zabkeeper/zabkeeper/server/control"
)

const askRole = "role"

func (s *Service) roles(ctx context.Context, _ *Call, _ struct{}) (control.MemberRoles, error) {
	answers, unseen := askAll(ctx, s, askRole, s.role, struct{}{})
	all := control.MemberRoles{Roles: map[int64]string{}, Unseen: unseen}
	for _, a := range answers {
		all.Roles[int64(a.ID)] = a.Result
	}
	return all, nil
}

func (s *Service) role(context.Context, *Call, struct{}) (string, error) {
	status := s.Status()
	return status.Role(), nil
}
