"""`python -m kubestow`."""

from kubestow.cli.main import main

if __name__ == "__main__":
    main()
