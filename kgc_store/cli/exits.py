"""Exit codes, as docs/nightly.md lists them. After a signal it is 128 plus the signal's number."""

FAILED, BAD_INPUT, GATE_CLOSED, BUSY = 1, 2, 3, 4
