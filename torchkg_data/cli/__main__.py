"""Runs the command as `python -m torchkg_data.cli`."""

import sys

from torchkg_data.cli import main

if __name__ == "__main__":
    sys.exit(main())
