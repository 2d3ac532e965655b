package child

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// caller returns the credential of the user who called sudo, and env as it
// should be for that user. Without sudo the credential is nil.
func caller(env []string) (*syscall.Credential, []string, error) {
	uid := os.Getenv("SUDO_UID")
	if uid == "" || os.Geteuid() != 0 {
		return nil, env, nil
	}
	// An account from a directory service is not in /etc/passwd.
	account, err := user.LookupId(uid)
	if err != nil {
		account = &user.User{Uid: uid, Username: os.Getenv("SUDO_USER"), HomeDir: cmp.Or(os.Getenv("SUDO_HOME"), "/")}
	}
	account.Gid = cmp.Or(os.Getenv("SUDO_GID"), account.Gid)
	groups, _ := account.GroupIds() // Fewer groups is the safe failure.

	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, nil, fmt.Errorf("SUDO_UID and SUDO_GID do not name a user and a group: %w", err)
		}
		ids = append(ids, uint32(id))
	}
	env = slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(variable, "SUDO_") })
	env = append(env, "HOME="+account.HomeDir, "USER="+account.Username, "LOGNAME="+account.Username)
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, env, nil
}
