"""Writes docs/survey.md, and the README's table of defects. Usage: MVCHECK=BINARY survey_page.py NIGHTLY_OUT"""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# The known findings of one cause.
Cause = list[Json]

CHECKOUT = Path(__file__).parent.parent
FINDINGS = CHECKOUT / "reports/findings"
# The columns, each with its built-in profile.
PROFILES = {"seekdb": "oceanbase"} | {it: it for it in ["turso", "pg_ivm", "clickhouse", "presto", "trino", "calcite"]}
README_MARK = "<!-- .ci/survey writes this table. -->"
# Gravest first. A cause has the gravest kind among its repros.
KINDS = ["data-loss", "wrong-result", "crash", "hang", "error"]
VIEW_KINDS = {
    "on-refresh": "Refreshed on demand",
    "logs": "Refreshed from logs",
    "real-time-views": "Real-time",
    "every-write": "Maintained at every write",
    "on-read": "Computed where stale",
    "insert-only": "Fed by inserts only",
    "projection": "Projections",
    "nested-views": "Views over views",
    "rewrite": "Query rewrite",
}

INTRODUCTION = """\
# The engines side by side

[`.ci/survey`](campaigns.md#the-survey) writes this page, from {minutes} minutes of search. Each engine gets `check`, a
campaign that goes on past its published defects, and ten cold minutes, which know no defect and no repro.
**The vendors have not been told.**

This is no ranking. An engine with more kinds of view has more to get wrong, and a slow one is searched less."""

DEFECTS = """\
## Published defects

Each of these failed again in this run. Two repros count as one defect if
[triage](findings.md#what-identifies-a-finding) takes them for one, or if [their list](../reports/findings/README.md)
says that they may share a cause. A defect is in the engine beneath if one of its repros has no view. Those in bold
were found in the ten cold minutes."""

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
    # Those that still fail.
    causes: list[Cause]
    # The shrunk findings of the cold run, marked afterwards with the published repros that cover them.
    cold: list[Json]
    search_seconds: float
    view_kinds: set[str]

    @staticmethod
    def read(name: str, report: Json, cold: Path) -> "Engine":
        runs = [run for run in report["engines"] if run["name"] == name and run["totals"]["checks"]]
        if len(runs) != 1:
            sys.exit(f"the report must have one version of {name} with checks, and has {len(runs)}")
        matched = merged(json.loads(cold.read_text()), "--known", str(FINDINGS / name / "known.txt"))
        return Engine(
            name=name,
            run=runs[0],
            rules={rule["id"]: rule for rule in report["rules"] if rule["engine"] == name},
            findings=[it for it in report["findings"] if it["engine"] == name and is_examined(it)],
            causes=open_causes(name, runs[0], matched),
            cold=[it for it in matched["findings"] if is_examined(it)],
            search_seconds=sum(it["search_seconds"] for run in [*runs, *matched["engines"]] for it in run["shards"]),
            view_kinds=view_kinds(PROFILES[name]),
        )

    def label(self) -> str:
        return f"{self.name} {self.run['version'].removesuffix('-dirty')}"

    def count(self, is_of_views: bool) -> int:
        return sum(has_views(cause) == is_of_views for cause in self.causes)

    def is_found_cold(self, cause: Cause) -> bool:
        return any(finding["known_as"] == repro["name"] for finding in self.cold for repro in cause)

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

    def defects(self, is_of_views: bool, kind: str) -> list[str]:
        links = []
        for cause in self.causes:
            gravest = min(cause, key=lambda repro: KINDS.index(repro["kind"]))
            if (has_views(cause), gravest["kind"]) == (is_of_views, kind):
                link = f"[{gravest['name']}](../reports/findings/{self.name}/{gravest['name']}.slt)"
                links.append(f"**{link}**" if self.is_found_cold(cause) else link)
        return links


def is_examined(finding: Json) -> bool:
    return bool(finding["kind"] != "deviation" and finding["grouping"] != "rule")


def has_views(cause: Cause) -> bool:
    return all("MATERIALIZED VIEW" in repro["repro"].replace("MATERIALIZED VIEW LOG", "") for repro in cause)


def merged(report: Json, *options: str) -> Json:
    """The report after `mvcheck merge`, which applies triage to its findings."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "report.json").write_text(json.dumps(report))
        command = [os.environ["MVCHECK"], "merge", folder, "--out", f"{folder}/merged", *options]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
        result: Json = json.loads(Path(folder, "merged/report.json").read_text())
        return result


def open_causes(engine: str, run: Json, template: Json) -> list[Cause]:
    entries = tomllib.loads((FINDINGS / engine / "known.txt").read_text())["finding"]
    failing = {entry["name"]: entry for entry in entries if run["known"].get(entry["name"]) == "still-fails"}
    causes: list[set[str]] = []
    for names in [*listed_together(engine), *triaged_together(list(failing.values()), template)]:
        causes = [it for it in causes if not it & names] + [names.union(*(it for it in causes if it & names))]
    return [[failing[name] for name in sorted(names & failing.keys())] for names in causes if names & failing.keys()]


def listed_together(engine: str) -> list[set[str]]:
    groups: list[set[str]] = []
    for follows, name in re.findall(rf"(?m)^\| (↳ )?\[(.+?)\]\({engine}/", (FINDINGS / "README.md").read_text()):
        if not follows:
            groups.append(set())
        groups[-1].add(name)
    return groups


def triaged_together(entries: list[Json], template: Json) -> list[set[str]]:
    """Makes each entry a finding of the template's engine, to see which of them triage folds into one."""
    run = template["engines"][0]
    blank: Json = {key: [] for key in ["features", "missing", "extra", "timeline"]}
    blank |= dict.fromkeys(["summary", "expected", "actual", "replay", "repro"], "")
    blank |= {"engine": run["name"], "engine_version": run["version"], "grouping": "trigger", "seed": None}
    blank |= {"count": 1, "known": False, "statements": 1}
    findings = []
    for index, entry in enumerate(entries):
        if "cures" in entry:
            fingerprint = {key: entry.get(key) for key in ["rule", "kind", "signature", "mistake", "cures"]}
            findings.append(blank | fingerprint | {"fingerprint": fingerprint, "script": "#", "first_seed": index})
    folded = merged(template | {"findings": findings})["findings"]
    return [{entries[it["first_seed"]]["name"] for it in [finding, *finding["folded"]]} for finding in folded]


def view_kinds(profile_name: str) -> set[str]:
    profile = tomllib.loads((CHECKOUT / f"model/sql/profiles/{profile_name}.toml").read_text())
    kinds = {"projection" if kind.get("projection") else kind["fresh"] for kind in profile["views"].values()}
    return kinds | set(profile.get("capabilities", []))


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def row(engines: list[Engine], label: str, cell: Callable[..., object], *arguments: object) -> list[str]:
    return [label, *(str(cell(engine, *arguments)) for engine in engines)]


def headline(engines: list[Engine]) -> list[list[str]]:
    return [
        row(engines, "Defects of views", Engine.count, True),
        row(engines, "Defects of the engine beneath", Engine.count, False),
        row(engines, "Of all those, found in ten cold minutes", lambda it: sum(map(it.is_found_cold, it.causes))),
    ]


def page(engines: list[Engine]) -> str:
    def total(engine: Engine, name: str) -> str:
        return f"{engine.run['totals'][name]:,}"

    def unpublished(findings: list[Json]) -> int:
        return sum(not finding["known"] for finding in findings)

    header = row(engines, "", Engine.label)
    summary = [
        *headline(engines),
        row(engines, "Cold findings that triage matches to no published repro", lambda it: unpublished(it.cold)),
        row(engines, "The same in the campaign", lambda it: unpublished(it.findings)),
        row(engines, "Laws held", lambda it: len(it.held_laws())),
        row(engines, "Laws broken", lambda it: len(it.broken_laws())),
        row(engines, "Scenarios, in the campaign and in `check`", total, "scenarios"),
        row(engines, "Views made", total, "views"),
        row(engines, "Views refused", total, "views_refused"),
        row(engines, "Checks", total, "checks"),
    ]
    kinds = [
        row(engines, label, lambda it, kind: "yes" * (kind in it.view_kinds), kind)
        for kind, label in VIEW_KINDS.items()
    ]
    defects = [
        [engine.name, place, kind, ", ".join(engine.defects(is_of_views, kind))]
        for engine in engines
        for is_of_views, place in [(True, "views"), (False, "beneath")]
        for kind in KINDS
        if engine.defects(is_of_views, kind)
    ]
    laws = sorted({law for engine in engines for law in engine.held_laws() | engine.broken_laws()})
    parts = [
        INTRODUCTION.format(minutes=round(sum(engine.search_seconds for engine in engines) / 60)),
        table(header, summary),
        "## Kinds of view that are tested",
        table(header, kinds),
        DEFECTS,
        table(["Engine", "In", "Kind", "Repros"], defects),
        LAWS,
        table(header, [row(engines, f"`{law}`", Engine.law, law) for law in laws]),
    ]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    out = Path(sys.argv[1])
    report = json.loads((out / "merged/report.json").read_text())
    engines = [Engine.read(name, report, out / f"cold/{name}-cold/report.json") for name in PROFILES]
    (CHECKOUT / "docs/survey.md").write_text(page(engines))
    readme = CHECKOUT / "README.md"
    defects = table(row(engines, "", Engine.label), headline(engines))
    readme.write_text(re.sub(rf"(?m)(?<={README_MARK}\n)(^\|.*\n)+", defects + "\n", readme.read_text()))


if __name__ == "__main__":
    main()
