//! Knows when a Secret's value is being computed, so that no error or trace prints a value then.
//!
//! That is certain while a Secret is being rendered, and within code that is written as one. It is
//! suspected while `data` or `stringData` is read from anything that has a `kind`. To evaluate that
//! `kind` early could make a sound program depend on itself, so a suspicion is settled only at the end.
//!
//! Jsonnet computes a value once, and another object may need it before the Secret does. So every trace waits for
//! the end, when the Secrets' values are known and can be masked.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use jrsonnet_evaluator::rustc_hash::FxHashMap;
use jrsonnet_evaluator::{Error, IStr, ObjValue, Result, Thunk, Val};
use serde_json::json;

use super::cause::Cause;
use super::trace::Trace;
use crate::base::notice::Notices;
use crate::object::{Object, secret};

/// The words that stand in for a message which may hold a Secret's value.
pub const HIDDEN: &str = "hidden, since a Secret's value was being computed";

/// After an error, the search for Secrets ends with this time, or with [`MAX_SEARCHED`] values.
const SEARCH_TIME: Duration = Duration::from_secs(3);
const MAX_SEARCHED: usize = 100_000;

/// What is known of whether an error or a trace arose while a Secret's value was being computed.
#[derive(Clone, Default)]
pub struct Suspicion {
    pub is_certain: bool,
    /// The objects that were being computed, and that may be Secrets.
    suspects: Vec<ObjValue>,
}

impl Suspicion {
    fn add(&mut self, suspect: Option<&ObjValue>) {
        const MAX_SUSPECTS: usize = 16;
        match suspect {
            Some(suspect) if self.suspects.contains(suspect) => {}
            Some(suspect) if self.suspects.len() < MAX_SUSPECTS => self.suspects.push(suspect.clone()),
            _ => self.is_certain = true,
        }
    }

    /// Whether the message must be hidden. An object whose kind cannot be computed counts as a Secret.
    pub fn holds(&self) -> bool {
        self.is_certain || self.suspects.iter().any(|suspect| is_secret(suspect).unwrap_or(true))
    }
}

/// What one thread knows of the Secrets in its current evaluation.
struct SecretWatch {
    kind: IStr,
    payloads: [IStr; 2],
    /// The objects that are being computed, from the outside in. `None` stands for what is certainly a
    /// Secret.
    computing: Vec<Option<ObjValue>>,
    /// The suspect that each object was read out of.
    owners: FxHashMap<ObjValue, ObjValue>,
    /// The messages of `std.trace` so far, which are printed at the end.
    held: Vec<(Suspicion, String)>,
    /// The Secrets that have been computed.
    secrets: Vec<ObjValue>,
}

thread_local! {
    static WATCH: RefCell<SecretWatch> = RefCell::new(SecretWatch {
        kind: "kind".into(),
        payloads: ["data".into(), "stringData".into()],
        computing: Vec::new(),
        owners: FxHashMap::default(),
        held: Vec::new(),
        secrets: Vec::new(),
    });
}

fn is_secret(object: &ObjValue) -> Result<bool> {
    let kind = object.get(WATCH.with_borrow(|watch| watch.kind.clone()))?;
    Ok(kind.and_then(|kind| kind.as_str()).is_some_and(|kind| kind.as_str() == "Secret"))
}

/// Runs `compute`, and notes on any error that `suspect` was being computed. `None` stands for a certain
/// Secret.
fn computing<T>(suspect: Option<&ObjValue>, compute: impl FnOnce() -> Result<T>) -> Result<T> {
    WATCH.with_borrow_mut(|watch| watch.computing.push(suspect.cloned()));
    let result = compute();
    WATCH.with_borrow_mut(|watch| watch.computing.pop());
    result.map_err(|error| {
        let mut trace = Trace::from(error);
        trace.suspicion.add(suspect);
        trace.into()
    })
}

/// Computes something that is surely a Secret's.
pub fn of_secret<T>(compute: impl FnOnce() -> Result<T>) -> Result<T> {
    computing(None, compute)
}

/// Runs `compute`, which computes every visible field of `object`, so that its `kind` may as well come first.
pub fn of_whole<T>(object: &ObjValue, compute: impl FnOnce() -> Result<T>) -> Result<T> {
    let (has_kind, owner) =
        WATCH.with_borrow(|watch| (object.has_field(watch.kind.clone()), watch.owners.get(object).cloned()));
    if has_kind && computing(Some(object), || is_secret(object))? {
        WATCH.with_borrow_mut(|watch| watch.secrets.push(object.clone()));
        return of_secret(compute);
    }
    match owner {
        Some(owner) => computing(Some(&owner), compute),
        None => compute(),
    }
}

/// Runs `compute`, which computes some of the fields of `object`, and perhaps not its `kind`.
pub fn of_part<T>(object: &ObjValue, compute: impl FnOnce() -> Result<T>) -> Result<T> {
    if has_kind(object) { computing(Some(object), compute) } else { compute() }
}

fn has_kind(object: &ObjValue) -> bool {
    WATCH.with_borrow(|watch| object.has_field(watch.kind.clone()))
}

/// Notes that the fields of `derived` are those of `sources`.
pub fn derive(derived: &ObjValue, sources: &[&ObjValue]) {
    WATCH.with_borrow_mut(|watch| {
        if let Some(owner) = sources.iter().find_map(|source| watch.owners.get(*source)) {
            watch.owners.insert(derived.clone(), owner.clone());
        }
    });
}

/// Reads a field that `object` is known to have, once its value is needed.
pub fn read_lazily(object: &ObjValue, name: IStr) -> Thunk<Val> {
    let object = object.clone();
    Thunk!(move || Ok(read(&object, name)?.unwrap_or(Val::Null)))
}

/// Reads one field of `object`, and notes whether that may be a Secret's value.
pub fn read(object: &ObjValue, name: IStr) -> Result<Option<Val>> {
    // Left to jrsonnet, a field that an assertion reads would be computed twice.
    object.run_assertions().or_else(|error| of_part(object, || Err(error)))?;
    let owner = WATCH.with_borrow(|watch| {
        let is_payload = watch.payloads.contains(&name) && object.has_field(watch.kind.clone());
        watch.owners.get(object).or(is_payload.then_some(object)).cloned()
    });
    let Some(owner) = owner else { return object.get(name) };
    let value = computing(Some(&owner), || object.get(name))?;
    if let Some(Val::Obj(inner)) = &value {
        WATCH.with_borrow_mut(|watch| watch.owners.insert(inner.clone(), owner));
    }
    Ok(value)
}

/// Holds a message of `std.trace` until [`finish`], unless it is certain to be hidden and no other waits.
pub fn trace(notices: &Notices, message: &str) {
    WATCH.with_borrow_mut(|watch| {
        let mut suspicion = Suspicion::default();
        for suspect in &watch.computing {
            suspicion.add(suspect.as_ref());
        }
        if suspicion.is_certain && watch.held.is_empty() {
            print(notices, true, message);
        } else {
            watch.held.push((suspicion, message.into()));
        }
    });
}

fn print(notices: &Notices, is_secret: bool, message: &str) {
    notices.log(if is_secret { format!("TRACE: ({HIDDEN})") } else { format!("TRACE: {message}") });
}

/// Registers the values of a Secret, so that every later message masks them. Gives the errors of those that
/// cannot be computed.
fn remember_values(secret: &ObjValue) -> Vec<Error> {
    let mut known = json!({"apiVersion": "v1", "kind": "Secret"});
    let mut errors = Vec::new();
    for payload in WATCH.with_borrow(|watch| watch.payloads.clone()) {
        match secret.get(payload.clone()) {
            Ok(Some(Val::Obj(values))) => {
                for key in values.fields() {
                    match values.get(key.clone()) {
                        Ok(value) => {
                            let text = value.and_then(|value| value.as_str());
                            known[payload.as_str()][key.as_str()] = text.as_deref().into();
                        }
                        Err(error) => errors.push(error),
                    }
                }
            }
            Ok(_) => {}
            Err(error) => errors.push(error),
        }
    }
    secret::remember(&Object(known));
    errors
}

/// Looks at the Secrets in `root` that a failed evaluation has not reached. Their values are masked from then on, and
/// `error` counts as a Secret's if one of them fails in the same way.
pub fn after_error(root: &Val, error: Error) -> Error {
    let mut trace = Trace::from(error);
    let Cause::Failed { text, .. } = &*trace.cause else { return trace.into() };
    if trace.suspicion.is_certain && WATCH.with_borrow(|watch| watch.held.is_empty()) {
        return trace.into();
    }
    // What the search itself traces is dropped.
    let held = WATCH.with_borrow_mut(|watch| {
        let held = std::mem::take(&mut watch.held);
        watch.held.push(Default::default());
        held
    });
    let errors = Vec::from_iter(secrets_within(root).iter().flat_map(remember_values));
    WATCH.with_borrow_mut(|watch| watch.held = held);
    let is_alike = |error: Error| matches!(&*Trace::from(error).cause, Cause::Failed { text: other, .. } if other == text);
    trace.suspicion.is_certain |= errors.into_iter().any(is_alike);
    trace.into()
}

/// Finds the Secrets in `root`. The search looks into no other Kubernetes object, and skips what cannot be
/// computed.
fn secrets_within(root: &Val) -> Vec<ObjValue> {
    let deadline = Instant::now() + SEARCH_TIME;
    let mut pending = VecDeque::from([Thunk::evaluated(root.clone())]);
    let mut searched = 0;
    let mut secrets = Vec::new();
    while let Some(value) = pending.pop_front()
        && searched + pending.len() < MAX_SEARCHED
        && Instant::now() < deadline
    {
        searched += 1;
        match value.evaluate() {
            Ok(Val::Arr(items)) => pending.extend(items.iter_lazy().take(MAX_SEARCHED)),
            Ok(Val::Obj(object)) if is_secret(&object).unwrap_or(false) => secrets.push(object),
            Ok(Val::Obj(object)) => {
                let mut names = object.fields();
                if has_kind(&object) {
                    // A List has objects in `items`, and a Tanka environment in `data`.
                    names.retain(|name| ["items", "data"].contains(&name.as_str()));
                }
                pending.extend(names.into_iter().map(|name| read_lazily(&object, name)));
            }
            _ => {}
        }
    }
    secrets
}

/// Starts an evaluation, which may be a Secret's as a whole.
pub fn begin(is_secret: bool) {
    if is_secret {
        WATCH.with_borrow_mut(|watch| watch.computing.push(None));
    }
}

/// Prints the traces that were held back, and forgets the evaluation.
pub fn finish(notices: &Notices) {
    let held = WATCH.with_borrow_mut(|watch| std::mem::take(&mut watch.held));
    if !held.is_empty() {
        for secret in WATCH.with_borrow_mut(|watch| std::mem::take(&mut watch.secrets)) {
            remember_values(&secret);
        }
    }
    for (suspicion, message) in held {
        print(notices, suspicion.holds(), &message);
    }
    WATCH.with_borrow_mut(|watch| {
        watch.computing.clear();
        watch.owners.clear();
        watch.held.clear();
        watch.secrets.clear();
    });
}
