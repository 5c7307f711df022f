// Package browser drives a real Chromium for tests.
package browser

import _ "github.com/chromedp/chromedp"
