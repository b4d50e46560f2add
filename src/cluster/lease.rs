//! Takes, renews and gives back one Lease. The server enforces nothing: each write only depends on the one before.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::Cluster;
use super::fence::{Fence, LEASE_DURATION, Moment};
use super::objects::{list_path, object_path};
use super::retry::backoff;
use super::transport::Request;
use crate::base::runtime;
use crate::format::json::{entries, text};
use crate::merge::MANAGER;
use crate::object::{ApiError, ApiResource, Body, Object, ObjectRef};

const RENEW_PERIOD: Duration = Duration::from_secs(2);
/// How long one request may take, so that a lost reply leaves time for another.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a request to take a Lease may take. The server gives a dead webhook 10 s before it answers.
const TAKE_TIMEOUT: Duration = Duration::from_secs(12);
/// How long a run tries to give its Lease back. After that it is left to expire.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(6);

pub fn resource() -> ApiResource {
    ApiResource::guessed("coordination.k8s.io/v1", "Lease")
}

/// The identity of the holder of `lease`. It is empty if the Lease is free.
pub fn holder_of(lease: &Object) -> &str {
    text(&lease["spec"]["holderIdentity"])
}

/// How long `lease` lasts after a renewal.
pub fn duration_of(lease: &Object) -> Duration {
    lease["spec"]["leaseDurationSeconds"].as_u64().map_or(LEASE_DURATION, Duration::from_secs)
}

/// Why a Lease could not be written.
pub enum LeaseError {
    /// Another run has written or deleted it first.
    Overtaken,
    /// The server takes no such write: the user lacks the right, the namespace is missing, or admission is in the way.
    Refused(ApiError),
    /// The server has not answered.
    Failed(ApiError),
}

/// A Lease that this run holds. It is renewed in the background until it is given back.
pub struct HeldLease {
    pub object_ref: ObjectRef,
    pub fence: Arc<Fence>,
    writer: Arc<Mutex<LeaseWriter>>,
    renewing: JoinHandle<()>,
}

/// The requests for one Lease.
struct LeaseWriter {
    cluster: Cluster,
    object_ref: ObjectRef,
    identity: String,
    request_timeout: Duration,
    /// The Lease as it was last seen. It has no UID until it exists.
    lease: Object,
    /// Whether the run deletes the Lease's namespace, and so may go on if the Lease disappears.
    may_disappear: bool,
}

impl HeldLease {
    /// Takes `lease` for `identity`, unless it has been written since it was read. One with no UID is created.
    ///
    /// `may_disappear` says that the run deletes the Lease's namespace.
    pub async fn take(
        cluster: &Cluster,
        mut lease: Object,
        identity: &str,
        may_disappear: bool,
    ) -> Result<Self, LeaseError> {
        let object_ref = ObjectRef::new(&resource().into(), &lease);
        let transitions =
            lease["spec"]["leaseTransitions"].as_i64().map_or(0, |count| (count + 1) % i64::from(i32::MAX));
        lease["spec"] = json!({
            "holderIdentity": identity,
            "leaseDurationSeconds": LEASE_DURATION.as_secs(),
            "acquireTime": micro_time(),
            "leaseTransitions": transitions,
        });
        let mut writer = LeaseWriter {
            cluster: cluster.clone(),
            object_ref: object_ref.clone(),
            identity: identity.into(),
            request_timeout: TAKE_TIMEOUT,
            lease,
            may_disappear,
        };
        let sent = writer.persist(2 * TAKE_TIMEOUT, async |writer| writer.renew().await).await?;
        writer.request_timeout = REQUEST_TIMEOUT;
        let fence = Arc::new(Fence::new(sent));
        let writer = Arc::new(Mutex::new(writer));
        let renewing = runtime::spawn(keep_renewing(writer.clone(), fence.clone()));
        Ok(Self { object_ref, fence, writer, renewing })
    }

    /// Renews the Lease at once, so that its fence knows if it has been taken.
    pub async fn confirm(&self) {
        self.writer.lock().await.renew_for(&self.fence).await;
    }

    /// Frees the Lease for the next run.
    pub async fn release(self) {
        self.end(async |writer| {
            let mut lease = writer.lease.clone();
            lease["spec"]["holderIdentity"] = Value::Null;
            lease["spec"]["leaseDurationSeconds"] = 1.into();
            lease.metadata_mut().remove("annotations");
            writer.write(&lease).await
        })
        .await;
    }

    /// Deletes the Lease, for an app that has gone or has its Lease elsewhere.
    pub async fn delete(self) {
        self.end(async |writer| {
            let lease = &writer.lease;
            let preconditions =
                json!({"uid": lease.metadata("uid"), "resourceVersion": lease.metadata("resourceVersion")});
            let body = json!({"preconditions": preconditions}).to_string().into();
            let request = Request::with_body(Method::DELETE, object_path(&writer.object_ref), body);
            writer.send(&request).await.map(drop)
        })
        .await;
    }

    /// Stops renewing the Lease and makes its `last_write`, unless it is lost.
    async fn end(self, last_write: impl AsyncFn(&mut LeaseWriter) -> Result<(), LeaseError>) {
        self.renewing.abort();
        if self.fence.loss().is_some() {
            return;
        }
        let mut writer = self.writer.lock().await;
        if let Err(LeaseError::Refused(error) | LeaseError::Failed(error)) =
            writer.persist(RELEASE_TIMEOUT, last_write).await
        {
            writer.cluster.transport.notices.explain(format!("the lock is left to expire: {error}"));
        }
    }
}

impl Drop for HeldLease {
    fn drop(&mut self) {
        self.renewing.abort();
    }
}

/// Renews a Lease for as long as it is held, and sooner after a failure.
async fn keep_renewing(writer: Arc<Mutex<LeaseWriter>>, fence: Arc<Fence>) {
    let mut pause = RENEW_PERIOD;
    while fence.needs_renewal() {
        tokio::time::sleep(pause).await;
        let is_renewed = writer.lock().await.renew_for(&fence).await;
        pause = if is_renewed { RENEW_PERIOD } else { RENEW_PERIOD / 8 };
    }
}

impl LeaseWriter {
    /// Renews the Lease once, unless it is lost, and tells `fence` the result. It gives true on success.
    async fn renew_for(&mut self, fence: &Fence) -> bool {
        if !fence.needs_renewal() {
            return false;
        }
        match self.renew().await {
            Ok(sent) => {
                fence.renew(sent);
                return true;
            }
            Err(LeaseError::Overtaken) if self.may_disappear => fence.lift(),
            Err(LeaseError::Overtaken) => fence.lose(),
            // The run may have brought a webhook that is not up yet. While that lasts, no other run can take the Lease.
            Err(LeaseError::Refused(error)) if fence.is_held() => {
                let notices = &self.cluster.transport.notices;
                notices.warn(format!("this run goes on, though its lock cannot be renewed for now: {error}"));
                fence.note_refusal();
            }
            Err(LeaseError::Refused(_) | LeaseError::Failed(_)) => {}
        }
        false
    }

    /// Writes the Lease with a new `renewTime`, and gives the moment at which that was sent.
    async fn renew(&mut self) -> Result<Moment, LeaseError> {
        let mut lease = self.lease.clone();
        lease["spec"]["renewTime"] = micro_time().into();
        let sent = Moment::now();
        self.write(&lease).await?;
        Ok(sent)
    }

    /// Repeats `attempt` for up to `time`, while the server does not answer.
    async fn persist<T>(
        &mut self,
        time: Duration,
        attempt: impl AsyncFn(&mut Self) -> Result<T, LeaseError>,
    ) -> Result<T, LeaseError> {
        let deadline = Instant::now() + time;
        let mut failures = 0;
        loop {
            match attempt(self).await {
                Err(LeaseError::Failed(_)) if Instant::now() < deadline => failures += 1,
                result => return result,
            }
            tokio::time::sleep(backoff(failures)).await;
        }
    }

    /// Creates or replaces the Lease. The UID in the body keeps a PUT from creating a deleted Lease again.
    async fn write(&mut self, lease: &Object) -> Result<(), LeaseError> {
        let (method, path) = match lease.metadata("uid") {
            "" => (Method::POST, list_path(&self.object_ref.resource, &self.object_ref.namespace)),
            _ => (Method::PUT, object_path(&self.object_ref)),
        };
        let request =
            Request::with_body(method, format!("{path}?fieldManager={MANAGER}"), Body::of(lease).bytes());
        self.lease = match self.send(&request).await {
            Err(LeaseError::Failed(error)) => {
                self.read_if_stored(lease).await.ok_or(LeaseError::Failed(error))?
            }
            reply => reply?,
        };
        Ok(())
    }

    /// Reads the Lease if it is as `written`, so that only the reply to that write was lost.
    async fn read_if_stored(&self, written: &Object) -> Option<Object> {
        let live = self.request(&Request::get(object_path(&self.object_ref))).await.ok()?;
        let is_stored = holder_of(&live) == holder_of(written)
            && live["spec"]["renewTime"] == written["spec"]["renewTime"];
        if is_stored { Some(live) } else { None }
    }

    /// Sends a write. After a conflict it finds out whether that was with an earlier write of this run, whose reply was lost.
    async fn send(&mut self, request: &Request) -> Result<Object, LeaseError> {
        let error = match self.request(request).await {
            Err(error) if error.is_conflict() && error.missing_namespace().is_none() => error,
            reply => return reply.map_err(classify),
        };
        match self.request(&Request::get(object_path(&self.object_ref))).await {
            Ok(live) if holder_of(&live) == self.identity => {
                self.lease = live;
                Err(LeaseError::Failed(error))
            }
            Err(error) if !error.is(404) => Err(classify(error)),
            _ => Err(LeaseError::Overtaken),
        }
    }

    async fn request(&self, request: &Request) -> Result<Object, ApiError> {
        self.cluster.transport.send_at_once(request, self.request_timeout).await?.json()
    }
}

/// Tells an answer that another attempt would get too from one that it may not.
fn classify(error: ApiError) -> LeaseError {
    let is_final = matches!(error.code, Some(400 | 402..=428)) || error.is_permanent();
    if is_final { LeaseError::Refused(error) } else { LeaseError::Failed(error) }
}

/// The present time with exactly six decimals, which is the only form that a Lease takes.
fn micro_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

impl Cluster {
    /// Says how long ago `lease` was last written at least, if it is still as it was read and the server tells.
    ///
    /// Both times are the server's own: that in `managedFields`, and the reply's `Date`. No client's clock counts.
    pub async fn age_of_lease(&self, lease: &Object) -> Option<Duration> {
        let request = Request::get(object_path(&ObjectRef::new(&resource().into(), lease)));
        let reply = self.transport.send_at_once(&request, REQUEST_TIMEOUT).await.ok()?;
        let live: Object = reply.json().ok()?;
        if live.metadata("resourceVersion") != lease.metadata("resourceVersion") {
            return None;
        }
        let times = entries(&live["metadata"]["managedFields"]).iter().map(|entry| text(&entry["time"]));
        let written: jiff::Timestamp = times.max()?.parse().ok()?;
        // The time of the write is rounded down to a second.
        let age = reply.date?.duration_since(written) - jiff::SignedDuration::from_secs(1);
        age.try_into().ok()
    }
}
