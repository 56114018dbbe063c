// Package consoletest tests the web console in headless Chromium, against real
// warren processes. Its tests have the build tag browser: run make browser.
package consoletest
