"""`python -m flopspy` is the command. __init__.py has usually started it already."""

from _flopspy_command import main

main()
