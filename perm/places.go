package perm

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// The well-known secrets, in a user's home and in the system. A folder stands for all that it holds.
const (
	homeSecrets = `.ssh/* .gnupg .password-store .local/share/keyrings .config/sops/age .vault-token .acme.sh
		.netrc .git-credentials .config/git/credentials .config/gh/hosts.yml .config/glab-cli
		.aws/credentials .aws/sso .aws/cli/cache .azure .config/gcloud .oci .config/doctl .config/hcloud .config/rclone .s3cfg .boto
		.kube .terraformrc .terraform.d/credentials.tfrc.json .docker/config.json .config/containers/auth.json .config/helm/registry
		.npmrc .pypirc .cargo/credentials* .gem/credentials .m2/settings.xml .pgpass .pg_service.conf .my.cnf .mylogin.cnf
		.*history .histfile .local/share/fish/fish_history`
	systemSecrets = `etc/shadow etc/shadow- etc/gshadow etc/gshadow- etc/master.passwd etc/krb5.keytab etc/wireguard run/secrets
		etc/ssh/ssh_host_*_key etc/ssl/private etc/ssl/*.key etc/pki/tls/private etc/nginx/*.key etc/nginx/*/*.key etc/apache2/*/*.key
		etc/letsencrypt/accounts etc/letsencrypt/keys etc/letsencrypt/*/*/privkey*.pem
		etc/kubernetes/*.conf etc/kubernetes/pki etc/rancher/k3s/k3s.yaml etc/mysql/debian.cnf`
)

// places are the paths that the gate guards without being told to, with their links resolved:
// people keep ~/.config, or a single file in it, in a folder of dotfiles elsewhere.
type places struct {
	home, userHome, config, ssh string
	copies                      []cover                          // what rewind keeps of the project's files
	secrets                     func() (inHomes, others []cover) // looked up when first needed
}

func (r Roots) places() *places {
	if r.located != nil {
		return r.located
	}
	p := &places{home: locate(r.Home, ""), userHome: locate(r.UserHome, ""), config: locate(r.Home, "config.json"), ssh: locate(r.UserHome, ".ssh")}
	projects := locate(r.Home, "projects")
	p.copies = []cover{newCover(projects, "*/packs/**"), newCover(projects, "*/snapshots/**"), newCover(projects, "*/*.kept/**")}
	p.secrets = sync.OnceValues(func() (inHomes, others []cover) {
		for name := range strings.FieldsSeq(homeSecrets) {
			inHomes = append(inHomes, newCover(r.UserHome, name+"/**"), newCover(p.userHome, name+"/**"), newCover("/root", name+"/**"), newCover("/home", "*/"+name+"/**"))
		}
		for name := range strings.FieldsSeq(systemSecrets) {
			top, rest, _ := strings.Cut(name, "/")
			others = append(others, newCover("/"+top, rest+"/**"))
		}
		for _, path := range append(r.Secrets(r.UserHome), projects) {
			others = append(others, newCover(path, "**"))
		}
		return inHomes, append(others, newCover(p.ssh, "*/**"), newCover("/proc", "**/environ"))
	})
	return p
}

func locate(dir, name string) string {
	if dir == "" {
		return ""
	}
	if resolved, err := follow(filepath.Join(dir, name)); err == nil {
		return resolved
	}
	return filepath.Join(dir, name)
}

// Secrets returns the real paths of the well-known secrets that now exist, in the system and in these homes.
func (r Roots) Secrets(homes ...string) (found []string) {
	find := func(dir, patterns string) {
		for pattern := range strings.FieldsSeq(patterns) {
			names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
			for _, name := range names {
				if !isPublic(filepath.Join(dir, name), "") {
					found = append(found, locate(dir, name))
				}
			}
		}
	}
	find("/", systemSecrets)
	for _, home := range homes {
		find(home, homeSecrets)
	}
	return found
}

// isPublic reports whether path is one of the files that an SSH folder holds openly.
func isPublic(path, ssh string) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	return (dir == ssh || filepath.Base(dir) == ".ssh") && (name == "config" || name == "known_hosts" || strings.HasSuffix(name, ".pub"))
}

// secret reports whether path is one of the well-known secrets.
func (p *places) secret(path string) bool {
	inHomes, others := p.secrets()
	return (anyCovers(others, path) || strings.Contains(path, "/.") && anyCovers(inHomes, path)) && !isPublic(path, p.ssh)
}

// withinFold is Within ignoring case, for refusals: they must hold on disks that ignore it.
func withinFold(dir, path string) bool {
	return len(path) >= len(dir) && strings.EqualFold(path[:len(dir)], dir) && Within(path[:len(dir)], path)
}
