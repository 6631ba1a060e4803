// Put this before you connect. Running calls then finish, and the server leaves as usual when stdin ends.
// If it stays after EOF today, mend that too, or it will leak where it used to crash.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});
