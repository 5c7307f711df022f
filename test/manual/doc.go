// Package manual holds the manual and the programs' help to the programs: it runs their commands, and presses Tab.
package manual
