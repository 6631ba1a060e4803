// Put this in place of your ServeStdio call, which returns on SIGINT and SIGTERM. Unlike log.Fatal, it lets your
// deferred calls run. They have to save with saveFile. Import context and errors.
if err := server.ServeStdio(s); err != nil && !errors.Is(err, context.Canceled) {
	log.Print(err)
}
