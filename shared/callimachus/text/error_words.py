"""The words without which a line cannot report an error. They stand apart so that a hook can look without `re`."""

HINTS = (
    *("rror", "RROR", "ERR!", "FAIL", "fatal", "panic", "xception", "not found", "denied", "refused", ".go:", "***"),
    *("rejected]", "nknown ", "nrecognized ", " option"),
)
