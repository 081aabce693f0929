"""What keeps the agent from making a report."""


class AgentError(Exception):
    """The message names the file or socket, and what to change."""
