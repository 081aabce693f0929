"""Certificates, keys and TLS settings, for the client, the listeners and the sandbox."""
