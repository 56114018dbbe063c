package management

import (
	"cmp"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/access"
	"github.com/warrenmq/warren/node/internal/admin"
)

var userRoutes = []Route{
	{get, "/api/whoami", Management, whoami},
	{get, "/api/users", Administrator, listUsers},
	{get, "/api/users/without-permissions", Administrator, listUsersWithoutPermissions},
	{post, "/api/users/bulk-delete", Administrator, deleteUsers},
	{get, "/api/users/{user}", Administrator, func(r *request) (any, error) { return show(r, r.namedUser(), admin.UserOf) }},
	{put, "/api/users/{user}", Administrator, putUser},
	{del, "/api/users/{user}", Administrator, deleteUser},
	{get, "/api/auth/hash_password/{password}", Administrator, hashPassword},
	{post, "/api/warren/authenticate", Administrator, checkPassword},

	{get, "/api/user-limits", Management, listUserLimits},
	{get, "/api/user-limits/{user}", Management, listUserLimits},
	{put, "/api/user-limits/{user}/{name}", Administrator, func(r *request) (any, error) { return r.setLimit(r.admin.SetUserLimit, r.path["user"]) }},
	{del, "/api/user-limits/{user}/{name}", Administrator, func(r *request) (any, error) { return nil, r.admin.SetUserLimit(r.path["user"], r.path["name"], nil) }},
}

func (r *request) namedUser() *metadata.User { return &metadata.User{Name: r.path["user"]} }

func (r *request) namesMissingUser() bool {
	name, named := r.path["user"]
	return named && r.Broker.User(name) == nil
}

func identifyUser(u *metadata.User) (vhost, name string) { return "", u.Name }

func whoami(r *request) (any, error) {
	return object{"name": r.user.Name, "tags": r.user.Tags, "is_internal_user": r.user.Name != ""}, nil
}

func listUsers(r *request) (any, error) {
	return list(r, collect(r, func(*metadata.User) bool { return true }), identifyUser, each(admin.UserOf))
}

func listUsersWithoutPermissions(r *request) (any, error) {
	permitted := make(map[string]bool)
	for _, p := range r.permissions() {
		permitted[p.User] = true
	}
	return list(r, collect(r, func(u *metadata.User) bool { return !permitted[u.Name] }), identifyUser, each(admin.UserOf))
}

func putUser(r *request) (any, error) {
	var body admin.User
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	body.Name = r.path["user"]
	return r.define(body)
}

func deleteUser(r *request) (any, error) {
	count, err := r.admin.DeleteUsers(r.path["user"])
	if err == nil && count == 0 {
		err = errNotFound
	}
	return nil, err
}

func deleteUsers(r *request) (any, error) {
	var body struct{ Users []string }
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	_, err := r.admin.DeleteUsers(body.Users...)
	return nil, err
}

func hashPassword(r *request) (any, error) {
	hashed := &metadata.User{PasswordHash: access.HashPassword(r.Hashing, r.path["password"])}
	return object{"ok": admin.UserOf(hashed).PasswordHash}, nil
}

// checkPassword needs no delay: an administrator may read the hashes anyway.
func checkPassword(r *request) (any, error) {
	var body struct{ Username, Password string }
	err := r.decode(&body)
	user := cmp.Or(r.Broker.User(body.Username), new(metadata.User))
	return object{"authenticated": access.HasPassword(user, body.Password)}, err
}

func listUserLimits(r *request) (any, error) {
	if name, named := r.path["user"]; named && name != r.user.Name && !r.has(Monitoring) {
		return nil, errOthers
	} else if r.namesMissingUser() {
		return nil, errNotFound
	}
	limited := collect(r, func(u *metadata.User) bool {
		return len(u.Limits) > 0 && r.asksFor("user", u.Name) && r.seesClientsOf(u.Name)
	})
	return list(r, limited, identifyUser, each(func(u *metadata.User) any { return object{"user": u.Name, "value": u.Limits} }))
}
