// Package install gets the programs in each way that a user can, and has them do their jobs. Its tests have the build
// tag "long".
package install
