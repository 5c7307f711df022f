// Package page tests the HTML report in a real browser.
package page
