"""`python -m fastml` is the `fastml` command."""

from fastml.cli import main

main(prog_name="fastml")
