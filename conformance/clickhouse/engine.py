"""Runs ClickHouse's embedded engine on the directory and the configuration file that the arguments name.

Each line of the input is a statement, as a JSON string. Each line of the output is its result, as a JSON object.
"""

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
    directory, config = sys.argv[1:]
    chdb = load_chdb()

    def connect() -> interserver.Query:
        connection = chdb.connect(f"{directory}?config-file={config}")
        return lambda statement: connection.query(statement, "TSVRaw").bytes().decode().removesuffix("\n")

    query = connect()
    startup.complete(chdb.__file__, directory, *interserver.serve(connect()))
    for line in sys.stdin:
        try:
            result = {"rows": query(json.loads(line))}
        except RuntimeError as error:
            result = {"error": str(error)}
        print(json.dumps(result), flush=True)
    os._exit(0)  # The engine's own shutdown can hang.


if __name__ == "__main__":
    main()
