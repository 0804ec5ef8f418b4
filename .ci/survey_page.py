"""Writes the page that sets the engines side by side. Usage: survey_page.py REPORT.JSON PAGE.MD"""

import json
import re
import sys
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

CHECKOUT = Path(__file__).parent.parent
FINDINGS = CHECKOUT / "reports/findings"
# The columns, each with its built-in profile.
PROFILES = {"seekdb": "oceanbase", "turso": "turso", "pg_ivm": "pg_ivm", "clickhouse": "clickhouse"}
# Gravest first. A cause has the gravest kind among its repros.
KINDS = ["data-loss", "wrong-result", "crash", "hang", "error"]
VIEW_KINDS = {
    "on-refresh": "Refreshed on demand",
    "logs": "Refreshed from logs",
    "real-time-views": "Real-time",
    "every-write": "Maintained at every write",
    "insert-only": "Fed by inserts only",
    "projection": "Projections",
    "nested-views": "Views over views",
    "rewrite": "Query rewrite",
}

INTRODUCTION = """\
# The engines side by side

`.ci/survey` writes this page. It runs `check` and a campaign on each of these engines, and merges them
into one report. [Campaigns](campaigns.md#the-survey) has the command. **The vendors have not been told.**

This is no ranking. An engine with more kinds of view has more to get wrong, and a slow one is searched less."""

DEFECTS = """\
## Distinct defects

These are causes, not repros: those that [may share a cause](../reports/findings/README.md) count once. Each failed
again in this run. The campaigns go on past them, to look for others."""

LAWS = """\
## Laws

A number is how often [the law](rules.md) was checked and held. A blank is a law that the engine's features do not
call for, or that no step reached."""


@dataclass
class Engine:
    name: str
    run: Json
    rules: dict[str, Json]
    findings: list[Json]
    # The known findings of each cause, of those that still fail.
    causes: list[list[Json]]
    view_kinds: set[str]

    @staticmethod
    def read(name: str, report: Json) -> "Engine":
        runs = [run for run in report["engines"] if run["name"] == name and run["totals"]["checks"]]
        if len(runs) != 1:
            sys.exit(f"the report must have one version of {name} with checks, and has {len(runs)}")
        rules = {rule["id"]: rule for rule in report["rules"] if rule["engine"] == name}
        findings = [it for it in report["findings"] if it["engine"] == name and it["kind"] != "deviation"]
        return Engine(name, runs[0], rules, findings, open_causes(name, runs[0]), view_kinds(PROFILES[name]))

    def broken_laws(self) -> set[str]:
        failed = {rule for rule, result in self.rules.items() if result["status"] == "fail"}
        failed |= {repro["rule"] for cause in self.causes for repro in cause}
        return {rule for rule in failed if self.rules[rule]["law"]}

    def held_laws(self) -> set[str]:
        passed = {rule for rule, result in self.rules.items() if result["law"] and result["status"] == "pass"}
        return passed - self.broken_laws()

    def law(self, rule: str) -> str:
        if rule in self.broken_laws():
            return "**broken**"
        return f"{self.rules[rule]['checks']:,}" if rule in self.held_laws() else ""

    def defects(self, kind: str) -> list[str]:
        repros = [min(cause, key=lambda repro: KINDS.index(repro["kind"])) for cause in self.causes]
        names = [repro["name"] for repro in repros if repro["kind"] == kind]
        return [f"[{name}](../reports/findings/{self.name}/{name}.slt)" for name in names]


def open_causes(engine: str, run: Json) -> list[list[Json]]:
    known = {entry["name"]: entry for entry in tomllib.loads((FINDINGS / engine / "known.txt").read_text())["finding"]}
    causes: list[list[Json]] = []
    for follows, name in re.findall(rf"(?m)^\| (↳ )?\[(.+?)\]\({engine}/", (FINDINGS / "README.md").read_text()):
        if not follows:
            causes.append([])
        if run["known"].get(name) == "still-fails":
            causes[-1].append(known[name])
    return [cause for cause in causes if cause]


def view_kinds(profile_name: str) -> set[str]:
    profile = tomllib.loads((CHECKOUT / f"model/sql/profiles/{profile_name}.toml").read_text())
    kinds = {"projection" if kind.get("projection") else kind["fresh"] for kind in profile["views"].values()}
    return kinds | set(profile.get("capabilities", []))


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def page(engines: list[Engine]) -> str:
    def row(label: str, cell: Callable[..., object], *arguments: str) -> list[str]:
        return [label, *(str(cell(engine, *arguments)) for engine in engines)]

    def total(engine: Engine, name: str) -> str:
        return f"{engine.run['totals'][name]:,}"

    header = row("", lambda it: f"{it.name} {it.run['version']}")
    summary = [
        row("Distinct defects", lambda it: f"**{len(it.causes)}**"),
        *(row(f"… {kind}", lambda it, kind: len(it.defects(kind)) or "", kind) for kind in KINDS),
        row("Findings that match no published repro", lambda it: sum(not found["known"] for found in it.findings)),
        row("Laws held", lambda it: len(it.held_laws())),
        row("Laws broken", lambda it: len(it.broken_laws())),
        row("Scenarios", total, "scenarios"),
        row("Views made", total, "views"),
        row("Views refused", total, "views_refused"),
        row("Checks", total, "checks"),
    ]
    kinds = [row(label, lambda it, kind: "yes" * (kind in it.view_kinds), kind) for kind, label in VIEW_KINDS.items()]
    defects = [[it.name, kind, ", ".join(it.defects(kind))] for it in engines for kind in KINDS if it.defects(kind)]
    laws = sorted({law for engine in engines for law in engine.held_laws() | engine.broken_laws()})
    parts = [
        INTRODUCTION,
        table(header, summary),
        "## Kinds of view that are tested",
        table(header, kinds),
        DEFECTS,
        table(["Engine", "Kind", "Repros"], defects),
        LAWS,
        table(header, [row(f"`{law}`", Engine.law, law) for law in laws]),
    ]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    report = json.loads(Path(sys.argv[1]).read_text())
    Path(sys.argv[2]).write_text(page([Engine.read(name, report) for name in PROFILES]))


if __name__ == "__main__":
    main()
