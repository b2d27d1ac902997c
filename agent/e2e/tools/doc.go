// Package tools tests the built binary's tools as a model calls them: files, search, commands and fetch.
package tools
