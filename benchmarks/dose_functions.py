"""Runs a dose command, and writes the seconds that each public function took in it to the file that is named first."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

from rtforesight.cli.main import main

FUNCTIONS = {
    "autoplan": ("planner.autoplan", "output.save_plan"),
    "check": ("plan_check.check_plan", "output.save_check"),
    "compare": ("comparison.arrangements", "comparison.compare_plans", "output.save_comparison"),
    "review-export": ("review.export_review",),
}
record, *arguments = sys.argv[1:]
spent = {}


def timed(function):
    def run(*values, **options):
        start = time.perf_counter()
        result = function(*values, **options)
        spent[function.__name__] = time.perf_counter() - start
        Path(record).write_text(json.dumps(spent))
        return result

    return run


for module_name, name in (each.split(".") for each in FUNCTIONS[arguments[1]]):
    module = import_module(f"rtforesight.planning.dose.{module_name}")
    setattr(module, name, timed(getattr(module, name)))
main(arguments)
