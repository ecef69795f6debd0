"""The `deadpan` command, which says whenever Python looks up a name or sends to an address."""

import sys

SENT = "REACHED OUT:"
_EVENTS = ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.gethostbyname")


def watch(event, arguments):
    # Serving on loopback looks its own address up.
    if event in _EVENTS or (event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1"):
        print(SENT, event, arguments, file=sys.stderr, flush=True)
        raise PermissionError("This test allows no connection.")


if __name__ == "__main__":
    sys.addaudithook(watch)
    from deadpan.cli import main

    main()
