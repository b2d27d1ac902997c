// Package servers tests the harness's own SSH server, and a plain login to it.
package servers
