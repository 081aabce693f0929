"""The program: command line, API I/O and the control loops."""
