"""Lets `python -m dq_outliers` run the command line."""

from dq_outliers.cli import main

if __name__ == "__main__":
    main()
