//! Profiles that keep PostgreSQL's views wrongly, each in one small way. No run that can show the fault may pass.

use toml::{Table, Value};

use crate::sandbox::{FAIL, INCONCLUSIVE, PASS, Printed, Sandbox};
use crate::support::postgres::Cluster;

const RUNS: [(&str, &str); 4] = [
    ("sim", "sim --seeds 0..60 --no-shrink"),
    ("schema", "sim --schema schema.sql --seeds 0..60 --no-shrink"),
    ("compared", "sim --schema compared.sql --seeds 0..12 --no-shrink"),
    ("threads", "sim --driver threads --seeds 0..4 --no-shrink"),
];

fn profile(right: &Table, fault: &Table) -> String {
    let mut fields = right.clone();
    fields.extend(fault.clone());
    fields.remove("runs");
    let mut view = right["view"].as_table().unwrap().clone();
    view.extend(fields.remove("view").unwrap().as_table().unwrap().clone());
    view.retain(|_, value| value.as_array().is_none_or(|list| !list.is_empty()));
    // Two refreshes that overlap would each add their rows, and in a race that fault would stand in for the planted one.
    if let Some(Value::String(refresh)) = view.get_mut("refresh") {
        *refresh = format!("DO $do$ BEGIN PERFORM pg_advisory_xact_lock(0); EXECUTE $sql${refresh}$sql$; END $do$");
    }
    fields.insert("views".into(), Table::from_iter([("table".into(), view.into())]).into());
    fields.to_string()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_the_right_profile_passes() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    sandbox.write("schema.sql", include_str!("../cases/wrong-profiles.sql"));
    sandbox.write("compared.sql", include_str!("../cases/wrong-profiles-compared.sql"));
    let profiles: Table = include_str!("../cases/wrong-profiles.toml").parse().unwrap();
    assert!(profiles.len() > 25);
    let mut surprises = Vec::new();
    for (name, fault) in &profiles {
        sandbox.write("p.toml", &profile(profiles["right"].as_table().unwrap(), fault.as_table().unwrap()));
        let applies =
            |run: &str| fault.get("runs").is_none_or(|runs| runs.as_array().unwrap().contains(&Value::from(run)));
        for (run, command) in RUNS.into_iter().filter(|(run, _)| applies(run)) {
            let options = format!("--fail-fast --profile p.toml --engine '{}'", cluster.url());
            let attempt = |command: &str| sandbox.command(&format!("{command} {options}")).output().unwrap();
            let mut output = attempt(command);
            // A rare fault gets further seeds. Not at first, since an inconclusive run would go through them all.
            if name != "right" && output.status.success() {
                output = attempt(&command.replace(" --no-shrink", "0 --no-shrink"));
            }
            let wanted: &[i32] = if name == "right" { &[PASS] } else { &[FAIL, INCONCLUSIVE] };
            if !wanted.contains(&output.status.code().unwrap()) {
                surprises.push(format!("{name}, {run}:\n{}", Printed::from(output).0));
            }
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}
