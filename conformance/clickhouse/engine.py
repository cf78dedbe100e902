"""Runs ClickHouse's embedded engine on the directory and the configuration file that the arguments name.

Each line of the input is a statement, as a JSON string. Each line of the output is its result, as a JSON object.
"""

import argparse
import importlib
import importlib.util
import json
import os
import sys
from types import ModuleType

import interserver
import startup


def load_chdb() -> ModuleType:
    """Loads the extension alone, since the package's own code would start an engine without a configuration."""
    sys.modules["chdb"] = importlib.util.module_from_spec(importlib.util.find_spec("chdb"))
    return importlib.import_module("chdb._chdb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("config")
    parser.add_argument("--replicate", action="store_true", help="make replicated tables and databases work")
    args = parser.parse_args()
    chdb = load_chdb()
    if args.replicate:
        startup.check_build(chdb.__file__)

    def connect() -> interserver.Query:
        connection = chdb.connect(f"{args.directory}?config-file={args.config}")
        return lambda statement: connection.query(statement, "TSVRaw").bytes().decode().removesuffix("\n")

    query = connect()
    if args.replicate:
        startup.complete(chdb.__file__, args.directory, *interserver.serve(connect()))
    for line in sys.stdin:
        try:
            result = {"rows": query(json.loads(line))}
        except RuntimeError as error:
            result = {"error": str(error)}
        print(json.dumps(result), flush=True)
    os._exit(0)  # The engine's own shutdown can hang.


if __name__ == "__main__":
    main()
