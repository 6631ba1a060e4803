// Make this the first line of main. A write to a broken stdout or stderr then fails, and no longer kills the
// server before its deferred calls. Import os, os/signal and syscall.
signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
