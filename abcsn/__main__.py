"""`python -m abcsn`."""

from abcsn.cli.app import main

main()
