"""`python -m streamtemp`."""

from streamtemp.cli import main

if __name__ == "__main__":
    main()
