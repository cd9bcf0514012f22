"""The same as `evdeblur train`. Run with --help."""

import sys

from evdeblur.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
