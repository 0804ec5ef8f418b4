//! `mvcheck sim`: a campaign from the options, resumed if the output folder holds a part of it.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mvcheck_reports::Verdict;
use mvcheck_sim::{Choices, Schema, SchemaError, generate};
use mvcheck_slt::{Options, Script, migrations_at};
use mvcheck_sql::{Capability, Dialect, FullProfile};

use super::arguments::Sim;
use super::output::{notify, quoted};
use super::{Context, Stop, bad_usage};
use crate::campaign::{Campaign, CampaignEnd, DriverKind, FailFast, Folder, Identity, Saved, Shard};
use crate::known::Replayed;
use crate::report::views::SchemaViews;
use crate::report::{Statistics, engine_of};
use crate::workers::Workers;

const SEEDS: u64 = 1000;
const SHRINK_TIME_MIN: Duration = Duration::from_secs(60);
/// A real engine would take hours over the usual seeds, with races or a schema of any size.
const SLOW_SEEDS_DURATION: Duration = Duration::from_secs(60);
const GENERATOR: &str = "the generator";
/// The options that decide what a seed means. Shards may differ in the rest, such as the server's address.
const SHARED_BY_SHARDS: [&str; 8] =
    ["--profile", "--seeds", "--steps", "--driver", "--dialect", "--mutant", "--schema", "--corpus"];

/// A user's schema, with the text that it came to.
struct Given {
    schema: Arc<Schema>,
    dialect: Dialect,
    statements: Vec<String>,
}

impl Context {
    pub(super) fn sim(&self, sim: &Sim) -> Result<Verdict, Stop> {
        let mut ended = None;
        // The clients of one race already keep several cores busy.
        let jobs_max =
            if sim.driver == DriverKind::Threads { self.common.jobs.map_or(1, usize::from) } else { usize::MAX };
        let verdict = self.with_engines(jobs_max, |workers, known| {
            sim.driver.check_available(workers.profile().summary()).map_err(bad_usage)?;
            let given = (!sim.schema.is_empty()).then(|| self.schema(&sim.schema, workers)).transpose()?;
            if let Some(Given { schema, .. }) = given.as_ref().filter(|given| !given.schema.has_views()) {
                let mut statistics = Statistics::default();
                statistics.earlier.views = SchemaViews::of(schema).missing_from(&[]);
                statistics.notes.extend(schema.notes());
                return Ok(statistics);
            }
            let mut campaign = self.campaign(sim, given.as_ref(), workers.profile().clone(), known)?;
            let identity = self.identity(&campaign, sim.driver, given.as_ref());
            let shared =
                SHARED_BY_SHARDS.into_iter().filter_map(|name| Some(format!("{name} {}", identity.get(name)?)));
            campaign.options = Some(shared.collect::<Vec<_>>().join(" "));
            let (folder, saved) = self.open_folder(identity)?;
            let CampaignEnd { mut statistics, is_finished } = campaign.resume(workers, folder.as_ref(), saved);
            ended = folder.map(|folder| (folder, is_finished));
            statistics.notes.extend(given.iter().flat_map(|given| given.schema.notes()));
            Ok(statistics)
        })?;
        // Only now, since until the report is written the state is all that there is.
        match ended {
            Some((_, false)) if self.common.out.is_some() => {
                notify("the campaign is unfinished; the same command resumes it")
            }
            Some((folder, _)) => folder.remove().unwrap_or_else(notify),
            None => {}
        }
        if self.common.out.is_none() {
            // It goes only if it is empty.
            let _ = std::fs::remove_dir(self.out());
        }
        Ok(verdict)
    }

    fn campaign(
        &self,
        sim: &Sim,
        given: Option<&Given>,
        profile: FullProfile,
        known: &Replayed,
    ) -> Result<Campaign, Stop> {
        let looks_for_mutant = self.common.mutant.is_some() && sim.seeds.is_none() && sim.duration.is_none();
        let end = match sim.duration {
            Some(_) => u64::MAX,
            None if looks_for_mutant => 100 * SEEDS,
            None => SEEDS,
        };
        let generator = self.generator(profile.clone())?;
        let mut campaign = Campaign::new(generator, sim.seeds.clone().unwrap_or(0..end));
        campaign.generator.steps = sim.steps.map_or(campaign.generator.steps, |steps| steps as usize);
        campaign.known.clone_from(known);
        campaign.shard = sim.shard.unwrap_or(campaign.shard);
        campaign.generator.races = sim.driver.has_races();
        campaign.duration = sim.duration;
        let is_slow = given.is_some() || sim.driver == DriverKind::Threads;
        if is_slow && sim.seeds.is_none() && !profile.summary().has(Capability::AnyDialect) {
            campaign.duration.get_or_insert(SLOW_SEEDS_DURATION);
        }
        campaign.fail_fast = (sim.fail_fast || looks_for_mutant).then(|| FailFast {
            known: known.open.clone(),
            strict: self.common.strict || engine_of(profile.summary()).is_built_in(),
        });
        // A search that shrinks as it goes leaves little for afterwards.
        let share = if campaign.is_repeatable() { 1 } else { 5 };
        let by_default = (sim.duration.unwrap_or_default() / share).max(SHRINK_TIME_MIN);
        campaign.shrink_time = if sim.no_shrink { Duration::ZERO } else { sim.shrink_time.unwrap_or(by_default) };
        if let Some(given) = given {
            campaign.generator.schema = Some(given.schema.clone());
            campaign.generator.dialect = given.dialect;
            campaign.views = SchemaViews::of(&given.schema);
        }
        Ok(campaign)
    }

    fn schema(&self, paths: &[PathBuf], workers: &mut Workers) -> Result<Given, Stop> {
        let profile = workers.profile().summary().clone();
        let mut dialect = self.dialect(&profile)?;
        let mut scripts = Vec::new();
        let mut problems = Vec::new();
        for path in paths {
            let files = migrations_at(path).inspect_err(|error| problems.push(error.to_string()));
            for file in files.unwrap_or_default() {
                match Script::read_schema(&file, Options { engine: &profile.name, dialect: Some(dialect) }) {
                    Ok(script) => dialect = scripts.push_mut(script).dialect,
                    Err(error) => problems.push(error.to_string()),
                }
            }
        }
        if !problems.is_empty() {
            return Err(bad_usage(problems.join("\n")));
        }
        let schema =
            workers.map(&[()], |engine, ()| Schema::load(&scripts, engine)).remove(0).map_err(|error| match error {
                SchemaError::Problems(problems) => {
                    bad_usage(format!("the schema cannot be simulated:\n  {}", problems.join("\n  ")))
                }
                SchemaError::Engine(error) => self.unreachable(&error.to_string()),
            })?;
        let statements =
            scripts.iter().flat_map(|script| &script.entries).map(|entry| dialect.print(&entry.step.action));
        Ok(Given { schema: schema.into(), dialect, statements: statements.collect() })
    }

    /// What must be the same for two commands to be one campaign. Options that are not set are left out.
    fn identity(&self, campaign: &Campaign, driver: DriverKind, given: Option<&Given>) -> Identity {
        let Campaign { generator, seeds, shard: Shard { index, count }, .. } = campaign;
        // Builds of one version can differ in what a seed means.
        let first = generate(generator, Choices::from_seed(seeds.start));
        let first: Vec<_> = first.steps.iter().map(|step| first.dialect.print(&step.action)).collect();
        let end = if seeds.end == u64::MAX { String::new() } else { seeds.end.to_string() };
        let parts = [
            ("mvcheck", Some(env!("CARGO_PKG_VERSION").into())),
            (GENERATOR, Some(fingerprint(&first))),
            ("the engine", Some(engine_of(generator.profile.summary()).to_string())),
            ("--engine", Some(self.engine.to_string())),
            ("--baseline", self.baseline.as_ref().map(ToString::to_string)),
            ("--profile", self.options.profile.as_ref().map(|profile| fingerprint(&profile.text()))),
            ("--mutant", self.common.mutant.clone()),
            ("--dialect", self.common.dialect.map(|dialect| dialect.to_string())),
            ("--allow-global", self.common.allow_global.then(|| "on".into())),
            ("--known", self.known.as_ref().map(|known| fingerprint(&crate::known::steering(known)))),
            ("--schema", given.map(|given| fingerprint(&given.statements))),
            ("--corpus", generator.corpus.as_ref().map(fingerprint)),
            ("--seeds", Some(format!("{}..{end}", seeds.start))),
            ("--shard", Some(format!("{index}/{count}"))),
            ("--steps", Some(generator.steps.to_string())),
            ("--driver", Some(format!("{driver:?}").to_lowercase())),
            ("--duration", campaign.duration.map(|time| humantime::format_duration(time).to_string())),
            ("--fail-fast", campaign.fail_fast.as_ref().map(|_| "on".into())),
        ];
        parts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }

    /// The default folder was not asked for, so it stops a run only to protect findings.
    fn open_folder(&self, identity: Identity) -> Result<(Option<Folder>, Option<Saved>), Stop> {
        let is_asked_for = self.common.out.is_some();
        let path = Folder::path_in(self.out());
        let folder = match Folder::lock(self.out(), identity.clone(), self.replay_options()) {
            Ok(folder) => Some(folder),
            Err(error) if is_asked_for => return Err(bad_usage(error)),
            Err(error) => {
                notify(format!("this run cannot be resumed: {error}"));
                return Ok((None, None));
            }
        };
        if !Saved::is_in(&path) {
            return Ok((folder, None));
        }
        let saved = Saved::read(&path).map_err(bad_usage)?;
        let place = path.display();
        if saved.identity == identity {
            notify(format!("resuming the campaign in {place}, after {} scenarios", saved.scenarios()));
            Ok((folder, Some(saved)))
        } else if is_asked_for || saved.has_findings() {
            Err(bad_usage(format!(
                "{place} holds another campaign, which is unfinished:\n{}\
                 Run that one's command to resume it, or choose another --out.\n\
                 `{}` reports what it has found, and removing that folder abandons it.",
                differences(&saved.identity, &identity),
                quoted(["mvcheck", "merge", &path.to_string_lossy()]),
            )))
        } else {
            notify(format!(
                "dropping the other campaign in {place}, which found nothing in {} scenarios",
                saved.scenarios()
            ));
            Ok((folder, None))
        }
    }
}

fn fingerprint(value: &impl Debug) -> String {
    format!("#{:016x}", xxhash_rust::xxh3::xxh3_64(format!("{value:?}").as_bytes()))
}

fn differences(old: &Identity, new: &Identity) -> String {
    let value = |identity: &Identity, name| identity.get(name).map_or("not set".into(), String::clone);
    let mut names: Vec<_> = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    names.sort();
    names.dedup();
    // Most options change the first scenario too.
    let is_alone = names.len() == 1;
    names.retain(|name| is_alone || *name != GENERATOR);
    names.iter().map(|name| format!("  {name} was {}, and is now {}\n", value(old, *name), value(new, *name))).collect()
}
