"""convoy-bench. Takes convoy-bench-layers and the arguments, runs it, and reports on what it has measured."""

import argparse
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from chart import draw_chart
from figures import add_figures
from tables import print_tables


def _chart_file(name: str) -> Path:
    """Refuses other contents, since a forgotten name puts a workload in the chart's place."""
    path = Path(name)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"could not write to {name}")
    if path.is_file() and path.read_bytes()[:5] not in (b"", b"<svg "):
        raise argparse.ArgumentTypeError(
            f"{name} is not a chart, and would be overwritten; name another file, or remove it"
        )
    return path


def _make_parser() -> argparse.ArgumentParser:
    """It leaves all other arguments, even --help, to the program that measures."""
    parser = argparse.ArgumentParser("convoy-bench", argparse.SUPPRESS, add_help=False, allow_abbrev=False)
    add = parser.add_argument_group("What to print").add_argument
    add("--each-line", action="store_true", help="a workload's speed is the geometric mean over its lines")
    add("--summary", action="store_true", help="no table of layers")
    add("--json", action="store_true", help="JSON in place of tables")
    add("--chart", type=_chart_file, metavar="FILE", help="also draw the speeds, in SVG")
    return parser


def main(program: str, *words: str) -> int:
    parser = _make_parser()
    options, arguments = parser.parse_known_args(words)
    run = subprocess.run([program, *arguments], stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if run.returncode < 0:
        sys.exit(f"convoy-bench: {program} ended: {signal.strsignal(-run.returncode)}")
    text, brace, document = run.stdout.partition("{")  # the text is its help, or a rival's own log
    print(text, parser.format_help() if text.startswith("usage:") else "", sep="", end="")
    if not brace:
        return run.returncode

    results = json.loads(brace + document)
    add_figures(results, options.each_line or results["sweep"])
    if options.json:
        print(json.dumps(results, indent="\t"))
    else:
        print_tables(results, with_layers=not options.summary)
    if options.chart and run.returncode:
        sys.exit("convoy-bench: after a failure, no chart is drawn")
    if options.chart:
        options.chart.write_text("\n".join(draw_chart(results)) + "\n", encoding="utf-8")
    return run.returncode


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        sys.exit(main(*sys.argv[1:]))
    except OSError as error:
        sys.exit(f"convoy-bench: {error}")
