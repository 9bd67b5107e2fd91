"""Prints a constraint for the oldest version of each library that pyproject.toml allows."""

import re
import tomllib
from itertools import chain
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
project = settings["project"]
requirements = chain(
    settings["build-system"]["requires"],
    project["dependencies"],
    *project["optional-dependencies"].values(),
)
bounds = (re.match(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement) for requirement in requirements)
print(*sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound}), sep="\n")
