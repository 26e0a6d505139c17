import sys

from any2track_algos.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
