package config

import (
	"regexp"
	"strings"
)

// secretName matches the end of the name of a header, a variable, a flag or a query parameter that holds a secret.
const secretName = `(?:key|token|secret|password|passwd|authorization|auth|credentials?|cookie|[_-]pat)`

// MaskValues masks, as the key is masked, those headers or variables whose names say that they are
// secrets. Unlike the key they are not withheld from commands, which may need the same token.
func (c *Config) MaskValues(values map[string]string) {
	for name, value := range values {
		if regexp.MustCompile(`(?i)` + secretName + `$`).MatchString(name) {
			c.mask(regexp.MustCompile(`(?i)^(bearer|basic|token) +`).ReplaceAllString(strings.TrimSpace(value), ""))
		} else {
			c.MaskWords(value)
		}
	}
}

// MaskWords masks the secrets in URLs and arguments: a password before an @, and the value of a
// flag, a parameter or a header with a secret's name.
func (c *Config) MaskWords(words ...string) {
	secret := regexp.MustCompile(`(?i)://[^\s/:@]*:([^\s/@]+)@|(?:--[\w-]*` + secretName + ` |` + secretName + `[=:] ?)(?:bearer |basic )?([^\s&]+)`)
	for _, found := range secret.FindAllStringSubmatch(strings.Join(words, " "), -1) {
		c.mask(found[1] + found[2])
	}
}
