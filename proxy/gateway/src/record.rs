//! The books of one statement: its id, and its entries in the diagnostics, metrics, traces and audit log.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use lakegate_engines::Pool;
use lakegate_host::{Completion, Observers, ShadowEffect, comments};
use lakegate_model::{Delivery, Error, ErrorKind, Outcome, QueryId, Result};
use lakegate_sql::{Lexed, ViewChange};
use serde::{Deserialize, Serialize};

use crate::audit::{Audit, Ending, Entry, Fields, Subject};
use crate::decisions::Context;
use crate::freshness::{Notice, Targets};
use crate::judge::Decision;
use crate::meter::Usage;
use crate::offer::Trial;
use crate::session::Shared;
use crate::traces::{Timeline, Trace, Tracer};
use crate::{Activity, Generation, Stage, TraceParent, metrics, shadow};

/// A ticket travels in a URL. A longer subject is only in the line that the handover writes.
const MAX_CARRIED_SUBJECT: usize = 1024;

/// Closed exactly once: by an outcome, by an error, or as cancelled when it is dropped.
pub(crate) struct Record {
    id: QueryId,
    session: Arc<Shared>,
    began: Instant,
    trail: Option<Trail>,
    /// Only if it was sampled.
    traced: Option<Box<Traced>>,
    /// Only if a plugin has the completion hook.
    observed: Option<Box<Observed>>,
    purpose: Purpose,
    /// What it does to the session's temporary views, if it succeeds.
    view_change: Option<Arc<ViewChange>>,
    shadow: Option<Arc<[ShadowEffect]>>,
    /// When it began, if an earlier request began it.
    relayed_since: Option<SystemTime>,
    /// For the sources of derived tables that it may write.
    notices: Vec<Notice>,
    is_closed: bool,
    pub usage: Usage,
}

/// What a ticket carries of a record.
#[derive(Serialize, Deserialize)]
pub(crate) struct Handover {
    id: QueryId,
    began: SystemTime,
    pub address: Option<IpAddr>,
    subject: Option<Arc<str>>,
    trace: Option<CarriedTrace>,
}

#[derive(Serialize, Deserialize)]
struct CarriedTrace {
    parent: Option<TraceParent>,
    timeline: Timeline,
    gist: Option<Arc<str>>,
}

struct Traced {
    tracer: Arc<Tracer>,
    parent: Option<TraceParent>,
}

struct Observed {
    observers: Arc<Observers>,
    decision: Option<Arc<Decision>>,
    pool: Option<String>,
}

/// What only the audit log needs.
struct Trail {
    audit: Arc<Audit>,
    subject: Option<Arc<Fields>>,
    text: Option<Box<str>>,
    has_comments: bool,
    pool: Option<Arc<Pool>>,
    exhausted: Vec<Arc<Pool>>,
    trial: Option<Trial>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Run,
    Prepare,
    /// Its client asked for it to be checked, and not run.
    PlanOnly,
    /// Such as `SHOW WARNINGS`, which must not replace what it shows.
    ReadDiagnostics,
    /// Part of a login. Only its failure is recorded.
    Check,
}

impl Record {
    /// From here on a `KILL` reaches the statement, even during its judgement.
    pub fn begin(session: &Arc<Shared>, generation: &Generation) -> Self {
        let (id, parent) = (session.next_query_id(), session.trace_parent);
        let is_sampled = generation.tracer.as_ref().is_some_and(|it| it.wants(id, parent));
        let timeline = || vec![(Stage::Judging, Duration::ZERO)];
        let trace = is_sampled.then(|| CarriedTrace { parent, timeline: timeline(), gist: None });
        Self::new(session, generation, id, Instant::now(), trace)
    }

    /// For a check that is part of a login, and so takes no number of the session's statements.
    pub fn begin_check(session: &Arc<Shared>, generation: &Generation) -> Self {
        let id = QueryId { session: session.control.tag, sequence: 0 };
        let mut record = Self::new(session, generation, id, Instant::now(), None);
        record.purpose = Purpose::Check;
        record
    }

    pub fn take_over(session: &Arc<Shared>, generation: &Generation, handover: Handover) -> Self {
        let (now, age) = (Instant::now(), handover.began.elapsed().unwrap_or_default());
        let began = now.checked_sub(age).unwrap_or(now);
        let mut record = Self::new(session, generation, handover.id, began, handover.trace);
        record.relayed_since = Some(handover.began);
        if let Some(trail) = &mut record.trail {
            trail.subject =
                handover.subject.map(|brief| Arc::new(Fields { brief, ..Fields::default() }));
        }
        record
    }

    fn new(
        session: &Arc<Shared>,
        generation: &Generation,
        id: QueryId,
        began: Instant,
        trace: Option<CarriedTrace>,
    ) -> Self {
        let (traced, timeline, gist) =
            match trace.and_then(|it| Some((it, generation.tracer.clone()?))) {
                Some((CarriedTrace { parent, timeline, gist }, tracer)) => {
                    (Some(Box::new(Traced { tracer, parent })), timeline, gist)
                }
                None => Default::default(),
            };
        session.control.enter(id.sequence, began, timeline);
        if let Some(gist) = gist {
            session.control.note_gist(id.sequence, &gist);
        }
        let trail = |audit| Trail {
            audit,
            subject: None,
            text: None,
            has_comments: false,
            pool: None,
            exhausted: Vec::new(),
            trial: None,
        };
        let observed = |observers| Box::new(Observed { observers, decision: None, pool: None });
        Self {
            id,
            session: Arc::clone(session),
            began,
            trail: generation.audit.clone().map(trail),
            traced,
            observed: generation.chain.observers().cloned().map(observed),
            purpose: Purpose::Run,
            view_change: None,
            shadow: None,
            relayed_since: None,
            notices: Vec::new(),
            is_closed: false,
            usage: Usage::default(),
        }
    }

    pub fn preparing(mut self) -> Self {
        self.purpose = Purpose::Prepare;
        self
    }

    pub fn note_plan_only(&mut self) {
        self.purpose = Purpose::PlanOnly;
    }

    pub fn keep_diagnostics(&mut self) {
        self.purpose = Purpose::ReadDiagnostics;
    }

    pub fn session(&self) -> &Arc<Shared> {
        &self.session
    }

    pub fn id(&self) -> QueryId {
        self.id
    }

    /// Checks what must hold for any statement, cached or not, and gives its context.
    pub async fn admit(&self, generation: &Generation) -> Result<Arc<Context>> {
        self.session.check_standing()?;
        if let Some(proof) = &self.session.proof {
            proof.confirm(&generation.chain).await?;
        }
        if let Some(trail) = &self.trail {
            trail.audit.check()?;
        }
        Ok(Arc::clone(self.session.state.lock().context()))
    }

    pub fn describe(&mut self, context: &Context, lexed: &Lexed, decision: Option<&Arc<Decision>>) {
        if let Some(decision) = decision {
            self.session.control.note_gist(self.id.sequence, &decision.gist);
            self.view_change.clone_from(&decision.view_change);
            self.shadow.clone_from(&decision.shadow);
        }
        if let Some(observed) = &mut self.observed {
            observed.decision = decision.cloned();
        }
        if let Some(trail) = &mut self.trail {
            let config = &trail.audit.config;
            trail.subject = Some(match decision {
                Some(decision) => Fields::of(decision, config, context, lexed),
                None => Fields::undecided(config, context, Some(lexed)),
            });
            trail.text = decision.and_then(|decision| decision.subject.text(config, lexed));
            trail.has_comments = comments(lexed).next().is_some();
        }
    }

    /// Tells every replica that the statement is about to write.
    pub async fn announce(&mut self, generation: &Generation, targets: &Targets) -> Result<()> {
        let transaction = self.session.state.lock().joined().map(|it| it.transaction.clone());
        self.notices = generation.journal().announce(targets, transaction).await?;
        Ok(())
    }

    pub fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    pub fn ran_on(&mut self, pool: &Arc<Pool>) {
        if let Some(observed) = &mut self.observed {
            observed.pool = Some(pool.name().to_owned());
        }
        if let Some(trail) = &mut self.trail {
            trail.pool = Some(Arc::clone(pool));
        }
    }

    pub fn note_trial(&mut self, trial: Option<&Trial>) {
        if let Some(trail) = &mut self.trail {
            trail.trial = trial.cloned();
        }
    }

    pub fn note_exhausted(&mut self, pools: &[Arc<Pool>]) {
        if let Some(trail) = &mut self.trail {
            trail.exhausted = pools.to_vec();
        }
    }

    /// Notes the end of one result. `rows` is how many it had, if it had columns.
    pub fn note(&mut self, outcome: &Outcome, rows: Option<u64>) {
        if matches!(self.purpose, Purpose::Run | Purpose::PlanOnly) {
            self.session.state.lock().diagnostics.note_outcome(outcome, rows);
        }
    }

    pub fn finish(&mut self, outcome: &Outcome) {
        if let Some(change) = self.view_change.take().filter(|_| self.purpose == Purpose::Run) {
            self.session.state.lock().change_view(&change);
        }
        let ending = match self.purpose {
            Purpose::Check => return self.dismiss(),
            Purpose::Prepare | Purpose::PlanOnly => Ending::Prepared,
            _ if outcome.truncated => Ending::Truncated,
            _ => Ending::Finished,
        };
        self.close(ending, outcome.affected_rows, None);
    }

    /// Returns the error as the client is to see it.
    pub fn fail(&mut self, error: Error) -> Error {
        let ending = match error.kind {
            ErrorKind::Denied => Ending::Denied,
            ErrorKind::Cancelled => Ending::Cancelled,
            _ => Ending::Failed,
        };
        self.session.state.lock().diagnostics.note_error(&error);
        self.close(ending, 0, Some(&error));
        error.with_query_id(self.id)
    }

    /// Records a failure that the client is not to suffer.
    pub fn forgive(&mut self, error: &Error) {
        if self.purpose != Purpose::Check {
            self.fail(error.clone());
        }
    }

    /// What another request needs to close this record. The first handover has a line of its own,
    /// or a client could leave no trace by never asking for the last page.
    pub fn handover(&self) -> Handover {
        if self.relayed_since.is_none() {
            self.write(Ending::Relayed, self.began.elapsed(), 0, None);
        }
        let subject =
            self.trail.as_ref().and_then(|trail| Some(Arc::clone(&trail.subject.as_ref()?.brief)));
        Handover {
            id: self.id,
            began: self.relayed_since.unwrap_or_else(|| SystemTime::now() - self.began.elapsed()),
            address: self.session.client.address,
            subject: subject.filter(|subject| subject.len() <= MAX_CARRIED_SUBJECT),
            trace: self.traced_activity().map(|(traced, activity, timeline)| CarriedTrace {
                parent: traced.parent,
                timeline,
                gist: activity.sql.filter(|gist| gist.len() <= MAX_CARRIED_SUBJECT),
            }),
        }
    }

    /// Closes it without a word.
    pub fn dismiss(&mut self) {
        self.is_closed = true;
        self.session.control.leave(self.id.sequence);
    }

    fn close(&mut self, ending: Ending, affected_rows: u64, error: Option<&Error>) {
        if self.is_closed {
            return;
        }
        if self.has_notices() {
            self.give_up_notices(ending, error);
        }
        let trace = self.traced_activity().map(|(traced, activity, stages)| Trace {
            parent: traced.parent,
            began: SystemTime::now() - activity.age,
            activity: Activity { id: self.id, ..activity },
            stages,
            usage: self.usage,
            ending,
            error: error.map(|error| error.kind),
        });
        self.dismiss();
        let relayed = &self.session.gateway.relayed;
        // An engine that refuses an old ticket's page goes on with the query.
        let is_stale = || error.is_some_and(|error| error.kind == ErrorKind::NoSuchHandle);
        if self.relayed_since.is_some()
            && (is_stale() || !relayed.note_end(self.id, ending, self.usage))
        {
            return;
        }
        let (metrics, elapsed) = (metrics::get(), self.began.elapsed());
        match ending {
            Ending::Prepared | Ending::Relayed => {}
            Ending::Finished => metrics.finished.inc(),
            Ending::Truncated => metrics.truncated.inc(),
            Ending::Denied => metrics.denied.inc(),
            Ending::Cancelled => metrics.cancelled.inc(),
            Ending::Failed => metrics.failed.inc(),
        }
        if ending != Ending::Prepared {
            metrics.duration.observe(elapsed.as_secs_f64());
            self.tell_observers(ending, elapsed, affected_rows);
        }
        if let Some((traced, trace)) = self.traced.take().zip(trace) {
            traced.tracer.send(trace);
        }
        self.write(ending, elapsed, affected_rows, error);
        self.trail = None;
    }

    fn give_up_notices(&mut self, ending: Ending, error: Option<&Error>) {
        let may_still_run =
            error.map_or(ending == Ending::Cancelled, |error| match error.delivery {
                Delivery::NotSent => false,
                Delivery::Sent => {
                    matches!(error.kind, ErrorKind::EngineLost | ErrorKind::SessionLost)
                }
                Delivery::InDoubt => true,
            });
        if may_still_run {
            self.notices.iter().for_each(Notice::doubt);
        }
        self.session.state.lock().hold_until_commit(std::mem::take(&mut self.notices));
    }

    fn tell_observers(&mut self, ending: Ending, elapsed: Duration, affected_rows: u64) {
        let Some(observed) = self.observed.take() else { return };
        let Observed { observers, decision, pool } = *observed;
        let subject = decision.as_ref().map(|decision| &decision.subject);
        let completion = Completion {
            query_id: self.id,
            outcome: ending.name(),
            kind: subject.map(Subject::kind),
            pool,
            tables: subject.map(Subject::table_names).unwrap_or_default(),
            annotations: subject.map(|it| it.annotations().to_vec()).unwrap_or_default(),
            rows: self.usage.rows,
            bytes: self.usage.bytes,
            affected_rows,
            elapsed,
        };
        observers.tell(&self.session.identity, &self.session.client, completion);
    }

    fn traced_activity(&self) -> Option<(&Traced, Activity, Timeline)> {
        let traced = self.traced.as_deref()?;
        let (activity, timeline) = self.session.control.activity(self.id.sequence)?;
        Some((traced, activity, timeline))
    }

    fn write(&self, ending: Ending, elapsed: Duration, affected_rows: u64, error: Option<&Error>) {
        self.shadow.iter().for_each(|effects| shadow::count(effects));
        let Some(Trail { audit, subject, text, has_comments, pool, exhausted, trial }) =
            &self.trail
        else {
            return;
        };
        let unread = || Fields::undecided(&audit.config, self.session.state.lock().context(), None);
        audit.note_statement(Entry {
            time: SystemTime::now(),
            id: self.id,
            client: Arc::clone(&self.session.client),
            subject: subject.clone().unwrap_or_else(unread),
            text: text.clone(),
            has_comments: *has_comments,
            pool: pool.clone(),
            exhausted: exhausted.clone(),
            offer: trial.as_ref().map(|trial| Box::new(audit.config.describe_offer(trial))),
            usage: self.usage,
            affected_rows,
            elapsed,
            ending,
            error: error.cloned().map(Box::new),
        });
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.close(Ending::Cancelled, 0, None);
    }
}
