"""The same as `evdeblur test`. Run with --help."""

import sys

from evdeblur.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
