// Package release tests what is shipped: the binary for each target, installation, stamped values
// and the demo. Its tests need real peers, so only "make interop" runs them.
package release
