// Put this before you connect. Running calls then finish, and the server leaves as usual when stdin ends.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});
