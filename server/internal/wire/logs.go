package wire

// LogCutShort begins the last line of a log that has failed after its status was sent. The reason follows it.
const LogCutShort = "-- the log was cut short: "
