"""Work out what tombstones take from this machine, so that the user can be told. Nothing here erases."""
