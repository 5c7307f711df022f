// Package sandbox runs commands that a test did not write, such as those of the manual, where they can reach nothing.
package sandbox
