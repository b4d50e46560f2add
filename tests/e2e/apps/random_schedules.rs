//! Three runs of different commits overlap, on seeded schedules with kills, pauses and lost replies.
//!
//! `SCHEDULES=N` runs the first N seeds.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use crate::harness::apps::*;
use crate::harness::faults::{Call, Effect, Proxy};
use crate::harness::gc::tagged_scenario;
use crate::harness::objects::*;
use crate::harness::*;

/// A schedule mostly sleeps, so several share the machine.
const SCHEDULES_AT_ONCE: usize = 6;

/// The version that each object of the app has, by its kind and name.
type State = BTreeMap<String, String>;

/// What happens to a run when it sends one of its requests.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    None,
    Killed,
    Paused(Duration),
}

/// One run of a schedule.
#[derive(Clone, Debug)]
struct Script {
    commit: usize,
    starts_after: Duration,
    allows_older: bool,
    fate: Fate,
    /// The fate strikes at the request with this number, counted from the run's first write.
    strikes_at: usize,
    seed: u64,
}

/// What a run's proxy has seen of it.
#[derive(Debug, Default)]
struct Trace {
    requests_since_first_write: usize,
    /// When the run last asked for an object of the app, or wrote one. Its result is that of this moment.
    last_request: Option<Instant>,
    last_write: Option<Instant>,
}

#[derive(Debug)]
struct Ended {
    script: Script,
    code: Option<i32>,
    stderr: String,
    trace: Trace,
}

fn every_object() -> Vec<Value> {
    let late = |object: Value| object.with(WAVE, "1");
    vec![
        config_map("a"),
        config_map("b"),
        late(config_map("c")),
        secret("d"),
        late(secret("e")),
        service("f"),
    ]
}

fn key_of(object: &Value) -> String {
    format!("{}/{}", object.text("/kind"), object.text("/metadata/name"))
}

/// Where an object has its version. A Secret has it among its values, which no annotation shows.
fn version_field(object: &Value) -> &'static str {
    if object["kind"] == "Secret" { "/data/version" } else { "/metadata/labels/version" }
}

/// Makes a config of some of the objects. There are only two versions, so that commits often agree on an object.
fn random_config(random: &mut Rng) -> Vec<Value> {
    let mut objects = every_object();
    objects.retain(|object| key_of(object) == "ConfigMap/a" || random.u8(..3) > 0);
    objects
        .iter()
        .map(|object| object.with(version_field(object), ["AAAA", "BBBB"][random.usize(..2)]))
        .collect()
}

fn state_of(objects: &[Value]) -> State {
    objects.iter().map(|object| (key_of(object), object.text(version_field(object)).to_owned())).collect()
}

fn live_state(s: &Scenario) -> State {
    let live = every_object().into_iter().map(|object| s.live(&object));
    state_of(&Vec::from_iter(live.filter(|live| !live.is_null())))
}

fn random_script(random: &mut Rng, commit: usize, allows_older: bool) -> Script {
    let fate = match random.u8(..10) {
        0 | 1 => Fate::Killed,
        2 | 3 => Fate::Paused(Duration::from_millis(random.u64(500..4000))),
        4 | 5 => Fate::Paused(Duration::from_secs(random.u64(9..20))),
        _ => Fate::None,
    };
    let starts_after = Duration::from_millis(random.u64(..600));
    Script { commit, starts_after, allows_older, fate, strikes_at: random.usize(..10), seed: random.u64(..) }
}

fn signal(name: &str, process: u32) {
    Command::new("sh")
        .args(["-c", "kill -s $0 $1 2>/dev/null", name, &process.to_string()])
        .status()
        .unwrap();
}

/// Delays each request a little, loses one reply in eight, and lets the run's fate strike.
fn interfere(
    script: &Script,
    call: &Call,
    random: &Mutex<Rng>,
    trace: &Mutex<Trace>,
    process: u32,
) -> Effect {
    let delay = Duration::from_millis(random.lock().unwrap().u64(..40));
    sleep(delay);
    let mut trace = trace.lock().unwrap();
    let is_write = call.is_write() && !call.uri.contains("selfsubjectreviews");
    if is_write || trace.requests_since_first_write > 0 {
        if trace.requests_since_first_write == script.strikes_at {
            match script.fate {
                Fate::None => {}
                Fate::Killed => signal("KILL", process),
                Fate::Paused(pause) => {
                    signal("STOP", process);
                    std::thread::spawn(move || {
                        sleep(pause);
                        signal("CONT", process);
                    });
                }
            }
        }
        trace.requests_since_first_write += 1;
    }
    let is_state = is_for_app_state(&call.uri) || call.body.contains("kubemeld-app-");
    if !is_state && call.uri.contains("/namespaces/") {
        trace.last_request = Some(Instant::now());
        if is_write {
            trace.last_write = trace.last_request;
        }
    }
    match random.lock().unwrap().u8(..16) {
        0 => Effect::ResetAfter,
        1 => Effect::FailAfter(504),
        _ => Effect::Pass,
    }
}

fn play(s: &Scenario, script: Script) -> Ended {
    sleep(script.starts_after);
    let process = Arc::new(OnceLock::new());
    let trace = Arc::<Mutex<Trace>>::default();
    let proxy = Proxy::start({
        let (script, process, trace) = (script.clone(), process.clone(), trace.clone());
        let random = Mutex::new(Rng::with_seed(script.seed));
        move |call| interfere(&script, call, &random, &trace, *process.wait())
    });
    let file = format!("clone{}/app.jsonnet", script.commit);
    let allow_older = format!("--allow-older={}", script.allows_older);
    let child = proxy.before(s).kubemeld(&["update", &file, &allow_older]).spawn();
    process.set(child.id()).unwrap();
    let output = child.wait_with_output().unwrap();
    // A request that was on its way when the run ended still arrives.
    sleep(Duration::from_millis(200));
    let trace = std::mem::take(&mut *trace.lock().unwrap());
    Ended {
        script,
        code: output.status.code(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
        trace,
    }
}

/// Plays the schedule of `seed`, and gives a word for how each of its runs has ended.
fn check_schedule(seed: u64) -> Vec<&'static str> {
    let mut random = Rng::with_seed(seed);
    let s = tagged_scenario();
    let configs = Vec::from_iter((0..4).map(|_| random_config(&mut random)));
    let mut commits = Vec::new();
    for (number, config) in configs.iter().enumerate() {
        s.sandbox.config(config);
        commits.push(commit_at(&s, number as u32));
        git(&s, &format!("worktree add -q --detach clone{number}"));
    }
    if random.u8(..4) > 0 {
        s.run(&["update", "clone0/app.jsonnet"]).succeeds();
    }
    let before = live_state(&s);
    let allows_older = random.bool();
    let scripts = [1, 2, 3].map(|commit| random_script(&mut random, commit, allows_older));
    let runs = scope(|threads| {
        scripts.map(|script| threads.spawn(|| play(&s, script))).map(|run| run.join().unwrap())
    });

    let succeeded = runs.iter().filter(|run| run.code == Some(0));
    let last = succeeded.max_by_key(|run| run.trace.last_request);
    let decided_at = last.and_then(|run| run.trace.last_request);
    let is_excused = runs.iter().any(|run| run.code != Some(0) && run.trace.last_write > decided_at);
    if !is_excused {
        let expected = last.map_or(before, |run| state_of(&configs[run.script.commit]));
        assert_eq!(live_state(&s), expected, "seed {seed}: {runs:#?}");
    }
    let endings =
        runs.iter().map(|run| ending_of(run).unwrap_or_else(|| panic!("seed {seed}: {runs:#?}"))).collect();

    s.run(&["update", "clone3/app.jsonnet"]).succeeds();
    assert_eq!(live_state(&s), state_of(&configs[3]), "seed {seed}: {runs:#?}");
    s.without_writing(|| s.run(&["update", "clone3/app.jsonnet"])).succeeds();
    s.run(&["status"]).succeeds();
    if !allows_older {
        let log = history(&s, &[]);
        let succeeded = log.as_array().unwrap().iter().filter(|run| run["outcome"] == "succeeded");
        let order = succeeded.map(|run| commits.iter().position(|commit| run["commit"] == **commit));
        assert!(order.is_sorted(), "seed {seed}: {log:#}");
    }
    endings
}

/// Says how a run has ended, unless its script gives no reason for that.
fn ending_of(run: &Ended) -> Option<&'static str> {
    match (run.code, run.script.fate) {
        (Some(0), _) => Some("succeeded"),
        (None, Fate::Killed) => Some("killed"),
        (Some(1), Fate::Paused(pause)) if pause.as_secs() >= 9 && run.stderr.contains("lost the lock") => {
            Some("lost its lock")
        }
        (Some(1), _) if !run.script.allows_older && run.stderr.contains("--allow-older") => {
            Some("refused as older")
        }
        _ => None,
    }
}

#[test]
fn the_cluster_has_the_config_of_the_last_run_that_succeeded_and_one_more_run_converges() {
    let count = std::env::var("SCHEDULES").map_or(SCHEDULES_AT_ONCE as u64, |count| count.parse().unwrap());
    let next_seed = AtomicU64::new(0);
    let endings = Mutex::new(BTreeMap::<_, usize>::new());
    scope(|threads| {
        for _ in 0..SCHEDULES_AT_ONCE {
            threads.spawn(|| {
                let seeds = std::iter::repeat_with(|| next_seed.fetch_add(1, Ordering::Relaxed));
                for ending in seeds.take_while(|seed| *seed < count).flat_map(check_schedule) {
                    *endings.lock().unwrap().entry(ending).or_default() += 1;
                }
            });
        }
    });
    println!("{count} schedules: {:?}", endings.lock().unwrap());
}
