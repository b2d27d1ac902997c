// Package headless tests "crucible -p" as a script calls it: flags, output, exit status, signals
// and workflows. Its benchmarks measure whole runs.
package headless
