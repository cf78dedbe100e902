"""Runs every scenario at once, around one crash of the server. runScenarios in cluster_test.go reads the output."""

import logging
import sys
import threading
from collections.abc import Callable
from concurrent.futures import wait

import calls
import recipes
from scenario import PATIENCE, Scenario, background

PREFIX = "check_"


def run(body: Callable[[Scenario], None], scenario: Scenario) -> None:
    try:
        body(scenario)
    finally:
        scenario.close()


def main(connect: str) -> None:
    logging.basicConfig(level=logging.ERROR)
    members = vars(calls) | vars(recipes)
    bodies = {name.removeprefix(PREFIX): body for name, body in members.items() if name.startswith(PREFIX)}
    print("PLAN", *bodies, flush=True)

    restarted = threading.Event()
    scenarios = {name: Scenario(connect, name, restarted) for name in bodies}
    results = {name: background(run, bodies[name], scenarios[name]) for name in bodies}
    for scenario in scenarios.values():
        scenario.ready.wait(2 * PATIENCE)
    print("CRASH", flush=True)
    sys.stdin.readline()
    restarted.set()

    wait(results.values(), 2 * PATIENCE)
    for name, result in results.items():
        try:
            result.result(0)
            print("PASS", name)
        except Exception:
            logging.getLogger(__name__).exception("%s failed", name)


if __name__ == "__main__":
    main(sys.argv[1])
