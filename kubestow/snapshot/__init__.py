"""A cluster that is read once, for the commands that change nothing. `kubestow.manifests` reads files."""
