// Package servers tests work on a server: crucible ssh, and links that drop. The model is a script.
package servers
