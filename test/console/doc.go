// Package console tests "oc commatrix serve" and the console plugin in Chromium, against a real API server. The console
// and its proxy are stand-ins.
package console
