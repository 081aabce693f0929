"""What can go wrong when opening a port. Apart from the server, whose imports are slow."""


class ListenError(Exception):
    """A listener cannot be opened. The message is one line for the user."""
