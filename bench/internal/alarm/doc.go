// Package alarm sleeps punctually. On Linux an idle Go program waits in epoll, whose timeout is
// in whole milliseconds, so time.Sleep may be a millisecond late: more than the latencies that
// a benchmark measures. An Alarm serves one goroutine.
package alarm
