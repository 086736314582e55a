"""`python -m streamtemp`."""

from streamtemp.cli import main

main()
