//! Runs one piece of work after another on a session.
//!
//! A statement on a session that is in line is written and relayed by plain polling. Whatever needs
//! more round trips, before or after, is an *errand*: a future that has the session for its time.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use lakegate_model::{Delivery, Encoding, Error, ErrorKind, Event, Outcome, Result};
use lakegate_model::{SessionState, Work, prefetch};
use lakegate_wire::mysql::{Command, Execute, Expect};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::login::Login;
use super::session::Session;
use crate::{BoxFuture, Condition, Connection, Profile};

pub struct MysqlConnection {
    /// Absent during an errand.
    session: Option<Box<Session>>,
    profile: Arc<Profile>,
    login: Login,
    job: Option<Job>,
    step: Step,
    kill: Option<Kill>,
    kill_timeout: Duration,
}

struct Job {
    state: Arc<SessionState>,
    work: Work,
}

enum Step {
    Preparing(BoxFuture<'static, (Box<Session>, Result<StatementId>)>),
    Sending(StatementId),
    Relaying,
    /// It leaves the last events in the outbox.
    Concluding(BoxFuture<'static, Box<Session>>),
    Idle,
}

/// The server's, if the work is an execution.
type StatementId = Option<u32>;

/// A `KILL QUERY` on its way. It gives `true` once it can no longer hit anything.
struct Kill(Option<JoinHandle<bool>>);

impl MysqlConnection {
    pub fn new(session: Session, login: Login, kill_timeout: Duration) -> Self {
        let (profile, session) = (session.profile.clone(), Some(Box::new(session)));
        Self { session, profile, login, job: None, step: Step::Idle, kill: None, kill_timeout }
    }

    fn send(&mut self, id: StatementId) -> Result<()> {
        let (Some(session), Some(job)) = (&mut self.session, &self.job) else {
            return Err(out_of_step());
        };
        if self.kill.is_some() {
            let message = "the statement was cancelled before it was sent";
            return Err(Error::new(ErrorKind::Cancelled, message));
        }
        let (command, reply) = match &job.work {
            Work::Query(sql) => (Command::Query(sql.text.clone()), Expect::Text),
            Work::Prepare(sql) => (Command::StmtPrepare(sql.text.clone()), Expect::Prepare),
            Work::Execute(_, params) if params.encoding != Encoding::MysqlBinary => {
                return Err(Error::new(ErrorKind::Unsupported, "the parameters are not MySQL's"));
            }
            Work::Execute(_, params) => {
                let id = id.ok_or_else(out_of_step)?;
                (Command::StmtExecute(Execute::new(id, params)), Expect::Binary)
            }
            Work::Metadata(_) => return Err(out_of_step()),
        };
        session.link.send(&command, reply);
        self.step = Step::Relaying;
        Ok(())
    }

    /// Gives the last event at once, unless others come first or there is more to ask the server.
    fn conclude(&mut self, end: Result<Outcome>) -> Option<Result<Event>> {
        let (Some(mut session), Some(job)) = (self.session.take(), self.job.take()) else {
            return Some(Err(out_of_step()));
        };
        self.step = Step::Idle;
        if session.link.is_broken() {
            session.outbox.clear();
            return Some(end.map(Event::End));
        }
        let was_sent = !matches!(&end, Err(error) if error.delivery == Delivery::NotSent);
        let effects = match &job.work {
            Work::Query(sql) | Work::Execute(sql, _) if was_sent => {
                session.note_end(&end);
                Session::has_effects_to_read(&sql.effects).then(|| sql.effects.clone())
            }
            Work::Prepare(sql) if end.is_ok() => {
                session.statements.insert(&sql.text, &mut session.link);
                None
            }
            _ => None,
        };
        let has_warnings = matches!(&end, Ok(outcome) if outcome.warning_count > 0);
        let kill = self.kill.take();
        if effects.is_none() && !has_warnings && kill.is_none() {
            session.link.shrink();
            let session = self.session.insert(session);
            if session.outbox.is_empty() {
                return Some(end.map(Event::End));
            }
            session.outbox.push_back(end.map(Event::End));
            return None;
        }
        self.step = Step::Concluding(Box::pin(async move {
            let mut end = end;
            let inquiry = async {
                // A kill that came late is spent on this question, and so misses the next statement.
                let was_killed = Kill::settle(kill).await?;
                if has_warnings || was_killed {
                    let warnings = session.read_warnings().await?;
                    if let (Ok(outcome), true) = (&mut end, has_warnings) {
                        outcome.warnings = warnings;
                    }
                }
                match &effects {
                    Some(effects) => {
                        session.read_effects(effects, &job.state, end.as_mut().ok()).await
                    }
                    None => Ok(()),
                }
            };
            if let Err(cause) = inquiry.await {
                // The statement's own answer stands, unless a part of it is missing.
                let lost = session.link.fail_with(cause).with_delivery(Delivery::Sent);
                if effects.is_some() && end.is_ok() {
                    end = Err(lost);
                }
            }
            session.link.shrink();
            session.outbox.push_back(end.map(Event::End));
            session
        }));
        None
    }
}

impl Connection for MysqlConnection {
    fn profile(&self) -> Arc<Profile> {
        self.profile.clone()
    }

    fn start(&mut self, state: &Arc<SessionState>, work: &Work) {
        let Some(mut session) = self.session.take() else { return };
        self.job = Some(Job { state: state.clone(), work: work.clone() });
        let unprepared = match work {
            Work::Metadata(lookup) => {
                let lookup = lookup.clone();
                self.step = Step::Concluding(Box::pin(async move {
                    let end = session.look_up(&lookup).await;
                    session.link.shrink();
                    session.outbox.push_back(end.map(Event::End));
                    session
                }));
                return;
            }
            Work::Execute(sql, _) => Some(&sql.text),
            Work::Query(_) | Work::Prepare(_) => None,
        };
        let id = unprepared.and_then(|text| session.statements.get(text));
        if session.is_aligned(state) && id.is_some() == unprepared.is_some() {
            (self.session, self.step) = (Some(session), Step::Sending(id));
            return;
        }
        let (state, text) = (state.clone(), unprepared.cloned());
        self.step = Step::Preparing(Box::pin(async move {
            let preparation = async {
                session.align(&state).await?;
                let Some(text) = text else { return Ok(None) };
                if session.statements.get(&text).is_none() {
                    session.link.ask(&Command::StmtPrepare(text.clone()), Expect::Prepare).await?;
                    session.statements.insert(&text, &mut session.link);
                }
                Ok(session.statements.get(&text))
            };
            let prepared: Result<StatementId> = preparation.await;
            (session, prepared.map_err(|error| error.with_delivery(Delivery::NotSent)))
        }));
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event>> {
        if let Some(session) = &self.session {
            prefetch::<Session>(session);
        }
        loop {
            let end = match (&mut self.step, &mut self.session) {
                (Step::Preparing(errand), _) => {
                    let (session, prepared) = ready!(errand.as_mut().poll(cx));
                    self.session = Some(session);
                    let Err(error) = prepared.and_then(|id| self.send(id)) else { continue };
                    Err(error)
                }
                (&mut Step::Sending(id), _) => {
                    let Err(error) = self.send(id) else { continue };
                    Err(error)
                }
                (Step::Relaying, Some(session)) => match ready!(session.link.poll_event(cx)) {
                    Ok(Event::End(outcome)) if !outcome.more_results => Ok(outcome),
                    Ok(event) => return Poll::Ready(Ok(event)),
                    Err(error) => Err(error),
                },
                (Step::Concluding(errand), _) => {
                    self.session = Some(ready!(errand.as_mut().poll(cx)));
                    self.step = Step::Idle;
                    continue;
                }
                (Step::Idle, Some(session)) => {
                    return Poll::Ready(session.outbox.pop_front().ok_or_else(out_of_step)?);
                }
                (Step::Relaying | Step::Idle, None) => return Poll::Ready(Err(out_of_step())),
            };
            if let Some(last) = self.conclude(end) {
                return Poll::Ready(last);
            }
        }
    }

    fn cancel(&mut self) {
        if matches!(self.step, Step::Preparing(_) | Step::Sending(_) | Step::Relaying) {
            self.kill = Some(Kill::start(self.login.clone(), self.kill_timeout));
        }
    }

    fn condition(&mut self) -> Condition {
        let Some(session) = &mut self.session else { return Condition::Broken };
        prefetch::<Session>(session);
        if !session.link.is_quiet() {
            Condition::Broken
        } else if session.is_pinned() {
            Condition::Pinned
        } else {
            Condition::Replaceable
        }
    }

    fn reset(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            self.session.as_mut().ok_or_else(out_of_step)?.reset(&mut self.login).await
        })
    }

    fn suits(&self, state: &SessionState) -> bool {
        self.login.affected_rows == state.affected_rows
            && self.session.as_ref().is_some_and(|session| session.can_reach(state))
    }

    fn change_worker(&mut self) {
        if let Some(session) = &mut self.session {
            session.link.socket.change_runtime();
        }
    }

    fn last_insert_id(&mut self) -> BoxFuture<'_, Option<u64>> {
        Box::pin(async { self.session.as_mut()?.last_insert_id().await })
    }

    fn restore_insert_id(&mut self, id: u64) {
        if let Some(session) = &mut self.session {
            session.restore_insert_id(id);
        }
    }
}

impl Kill {
    /// A task of its own, so that it arrives even if the statement's connection is closed first.
    fn start(login: Login, limit: Duration) -> Self {
        let task = async move {
            let Ok(Ok(mut side)) = timeout(limit, login.beside()).await else {
                tracing::warn!("cannot cancel a statement: no second connection to its backend");
                return true;
            };
            let kill = side.query(format!("KILL QUERY {}", login.connection_id));
            timeout(limit, kill).await.is_ok() && !side.is_broken()
        };
        Self(Handle::try_current().ok().map(|runtime| runtime.spawn(task)))
    }

    /// Waits for the answer to the kill, and says whether there was one to wait for.
    async fn settle(kill: Option<Self>) -> Result<bool> {
        let Some(Self(Some(task))) = kill else { return Ok(false) };
        match task.await {
            Ok(true) => Ok(true),
            _ => Err(Error::new(ErrorKind::EngineLost, "a cancel was not answered")),
        }
    }
}

fn out_of_step() -> Error {
    Error::new(ErrorKind::Internal, "the MySQL driver was used out of turn")
}
