//! House rules for imports: they go one way, and never to a later stage of generate, drive, judge, shrink, report.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each crate may depend only on those before it.
const CRATES: [(&str, &str); 8] = [
    ("mvcheck-sql", "model/sql"),
    ("mvcheck-rewrite", "model/rewrite"),
    ("mvcheck-sqlite", "harness/sqlite"),
    ("mvcheck-model", "model/oracle"),
    ("mvcheck-slt", "slt"),
    ("mvcheck-sim", "sim"),
    ("mvcheck-reports", "reports"),
    ("mvcheck", "harness/mvcheck"),
];
const STAGES: [&str; 5] = ["generate", "drive", "judge", "shrink", "triage"];

type Graph = BTreeMap<String, BTreeSet<String>>;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The code of each file at or below the path, without comments and unit tests, and how deep the file's module is.
fn sources(path: &Path, depth: usize) -> Vec<(String, usize)> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path(), depth + 1)).collect();
    } else if path.extension().is_none_or(|it| it != "rs") || path.ends_with("tests.rs") {
        return Vec::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
    vec![(code, depth - usize::from(path.ends_with("mod.rs")))]
}

/// The first word of each path that follows the prefix, whether alone or in braces.
fn after(prefix: &str, code: &str) -> BTreeSet<String> {
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
    let mut firsts = BTreeSet::new();
    for (at, _) in code.match_indices(prefix).filter(|(at, _)| !code[..*at].ends_with(|it| is_in_word(it) || it == ':'))
    {
        let mut depth = 0;
        let mut is_first = true;
        for piece in code[at + prefix.len()..].split_inclusive(|it| !is_in_word(it)) {
            let word = piece.trim_end_matches(|it| !is_in_word(it));
            if is_first && !word.is_empty() {
                firsts.insert(word.into());
                is_first = false;
            }
            depth += i32::from(piece == "{") - i32::from(piece.ends_with('}'));
            is_first |= depth == 1 && piece.ends_with(',');
            if depth <= 0 {
                break;
            }
        }
    }
    firsts
}

/// What each child of a module imports of the others, directly or through their parent's re-exports.
fn imports(folder: &str, module: &[String]) -> Graph {
    let source = root().join(folder).join("src").join(module.join("/"));
    let parent = fs::read_to_string(source.join(if module.is_empty() { "lib.rs" } else { "mod.rs" })).unwrap();
    let mut children: BTreeMap<String, Vec<(String, usize)>> = BTreeMap::new();
    for path in fs::read_dir(&source).unwrap().map(|entry| entry.unwrap().path()) {
        children.entry(path.file_stem().unwrap().to_str().unwrap().into()).or_default().extend(sources(&path, 1));
    }
    children.retain(|name, files| !files.is_empty() && !["lib", "main", "mod"].contains(&name.as_str()));
    let owner = |name: String| match children.contains_key(&name) {
        true => Some(name),
        false => children.keys().find(|child| after(&format!("use {child}::"), &parent).contains(&name)).cloned(),
    };
    let absolute = module.iter().fold("crate::".to_owned(), |path, name| format!("{path}{name}::"));
    let imported = |(code, depth): &(String, usize)| &after(&absolute, code) | &after(&"super::".repeat(*depth), code);
    let edges = |name: &String, files: &[_]| {
        files.iter().flat_map(imported).filter_map(owner).filter(|it| it != name).collect()
    };
    children.iter().map(|(name, files)| (name.clone(), edges(name, files))).collect()
}

/// The circles among a module's children, and among theirs.
fn circles(folder: &str, module: &[String]) -> Vec<String> {
    let graph = imports(folder, module);
    let source = root().join(folder).join("src").join(module.join("/"));
    let parents = graph.keys().filter(|child| source.join(child).join("mod.rs").exists());
    let mut found: Vec<_> =
        parents.flat_map(|it| circles(folder, &[module, std::slice::from_ref(it)].concat())).collect();
    let circular = circular(graph);
    if !circular.is_empty() {
        found.push(format!("{folder} {module:?}: {circular:?}"));
    }
    found
}

/// The modules that are in a circle, or between two.
fn circular(mut graph: Graph) -> Graph {
    let is_end = |graph: &Graph, name: &String| {
        !graph[name].iter().any(|it| graph.contains_key(it)) || !graph.values().any(|it| it.contains(name))
    };
    while let Some(end) = graph.keys().find(|name| is_end(&graph, name)).cloned() {
        graph.remove(&end);
        graph.values_mut().for_each(|imported| imported.retain(|it| *it != end));
    }
    graph
}

#[test]
fn imports_and_circles_are_seen() {
    let code = "use crate::a::X;\nuse crate::{b::{Y, Z}, c};\nfn f() { crate::d::g(); other_crate::e() }";
    assert_eq!(Vec::from_iter(after("crate::", code)), ["a", "b", "c", "d"]);
    let mut graph = imports("sim", &[]);
    assert!(graph["shrink"].contains("judge") && graph["judge"].contains("drive"), "{graph:?}");
    graph.get_mut("drive").unwrap().insert("shrink".into());
    assert!(circular(graph).contains_key("drive"));
}

#[test]
fn no_modules_import_each_other_in_a_circle_at_any_depth() {
    let found: Vec<_> = CRATES.iter().flat_map(|(_, folder)| circles(folder, &[])).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn no_two_types_share_a_name() {
    let definition = Regex::new(r"(?m)^(?:pub(?:\(.*?\))? )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let mut names = BTreeSet::new();
    for (code, _) in CRATES.iter().flat_map(|(_, folder)| sources(&root().join(folder).join("src"), 0)) {
        // A file may define a type twice, for builds with and without a feature.
        for name in BTreeSet::from_iter(definition.captures_iter(&code).map(|it| it[1].to_owned())) {
            assert!(names.insert(name.clone()), "two types are called {name}");
        }
    }
    assert!(names.contains("Profile"));
}

#[test]
fn no_stage_imports_a_later_one() {
    let graph = imports("sim", &[]);
    for (module, imported) in &graph {
        // What is no stage is either shared by them, or is `explore`, which has no engine to drive.
        let later = STAGES.iter().position(|stage| stage == module).map_or(0, |index| index + 1);
        assert!(!STAGES[later..].iter().any(|stage| imported.contains(*stage)), "{module} imports {imported:?}");
    }
    // The generator tries its writes on the model, and must not ask the judge either.
    for stage in ["generate", "drive"] {
        for (code, _) in sources(&root().join("sim/src").join(stage), 1) {
            let oracle = after("mvcheck_model::", &code);
            assert!(oracle.iter().all(|name| stage == "generate" && name == "ModelEngine"), "{stage} uses {oracle:?}");
        }
    }
}

#[test]
fn each_crate_depends_only_on_earlier_ones() {
    for (index, (name, folder)) in CRATES.iter().enumerate() {
        let manifest = fs::read_to_string(root().join(folder).join("Cargo.toml")).unwrap();
        let manifest = manifest.split("[dev-dependencies]").next().unwrap();
        for (later, _) in &CRATES[index + 1..] {
            let is_listed = manifest.lines().any(|line| line.split(['.', ' ']).next() == Some(later));
            assert!(!is_listed, "{name} depends on {later}");
        }
    }
}

/// What may name a dialect: the code that reads or writes its grammar, and what serves one vendor alone.
const KNOW_A_DIALECT: [&str; 15] = [
    "model/sql/src/dialect.rs",
    "model/sql/src/tokens.rs",
    "model/sql/src/parse",
    "model/sql/src/print",
    "model/sql/src/engine/call.rs",
    "slt/src/read",
    "model/oracle/src/model/oceanbase",
    "sim/src/clickhouse/lexicon.rs",
    "harness/mvcheck/src/discover/probe.rs",
    "harness/mvcheck/src/history",
    "harness/mvcheck/src/engines/spec.rs",
    "harness/mvcheck/src/engines/remote/guard",
    "harness/mvcheck/src/engines/oceanbase",
    "harness/mvcheck/src/engines/olap",
    "harness/mvcheck/src/engines/postgres",
];

#[test]
fn all_but_grammar_and_transports_ask_the_profile_and_not_which_engine_it_is() {
    let exempt: Vec<_> =
        KNOW_A_DIALECT.iter().flat_map(|path| sources(&root().join(path), 0)).map(|(code, _)| code).collect();
    let names = Regex::new(r"\b(Dialect|Family)::[A-Z][a-z]\w*|\.family\(\)").unwrap();
    for (_, folder) in CRATES {
        for (code, _) in sources(&root().join(folder).join("src"), 0).iter().filter(|it| !exempt.contains(&it.0)) {
            assert_eq!(names.find(code).map(|it| it.as_str()), None, "in {folder}:\n{code}");
        }
    }
    assert!(exempt.iter().any(|code| names.is_match(code)));
}
