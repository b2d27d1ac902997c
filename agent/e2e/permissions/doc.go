// Package permissions tests what the built binary allows and refuses: rules, modes, trust,
// --inspect and the sandbox.
package permissions
