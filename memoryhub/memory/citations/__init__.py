"""Every fact cites its message. `choosing` finds the message behind a fact, and `linking` stores that on its source."""
