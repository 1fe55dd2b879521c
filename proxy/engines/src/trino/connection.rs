//! The pool's view of a coordinator: one piece of work at a time, and a session's transaction.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use lakegate_model::{Bookmark, Delivery, Dialect, Error, ErrorKind, Event, Outcome, Result};
use lakegate_model::{SessionChange, SessionState, Settings, Work};
use lakegate_sql::{Lexing, lex};
use tokio::time::timeout;

use super::coordinator::{Coordinator, is_outage};
use super::failure::is_named;
use super::query::Query;
use super::{headers, lookup};
use crate::pool::in_background;
use crate::{BoxFuture, Condition, Connection, Operation, Profile};

pub struct TrinoConnection {
    coordinator: Arc<Coordinator>,
    profile: Arc<Profile>,
    task: Task,
    /// That of the current work.
    state: Arc<SessionState>,
    /// The state that is in a transaction which ends with this connection's claim.
    transaction: Option<SessionState>,
    /// The current work is the `COMMIT` or `ROLLBACK` of that transaction.
    is_ending: bool,
    /// The coordinator's count of outages when this connection last heard from it.
    outages: u64,
    is_lost: bool,
}

enum Task {
    None,
    Query(Box<Query>),
    /// The events before the `End` of a lookup or a description.
    Asking(BoxFuture<'static, Result<Vec<Event>>>),
    Answering(VecDeque<Event>),
    Failed(Error),
}

impl TrinoConnection {
    pub async fn open(coordinator: Arc<Coordinator>) -> Result<Self> {
        let version = coordinator.version().await?;
        let lexing = Lexing::for_server(Dialect::Trino, &version);
        Ok(Self {
            outages: coordinator.outages(),
            coordinator,
            profile: Arc::new(Profile { version, lexing, settings: Settings::new() }),
            task: Task::None,
            state: Arc::default(),
            transaction: None,
            is_ending: false,
            is_lost: false,
        })
    }

    fn begin(&mut self, work: &Work) -> Result<Task> {
        let (coordinator, state) = (self.coordinator.clone(), self.state.clone());
        self.is_ending = self.transaction.is_some()
            && matches!(work, Work::Query(sql) if ends_transaction(&sql.text));
        Ok(match work {
            Work::Query(sql) => {
                // It began in a statement that was dropped, so the session never heard of it.
                if state.transaction.is_none() && self.transaction.is_some() {
                    self.abandon_transaction();
                }
                let (session, text) = (headers::session(&state)?, sql.text.clone());
                Task::Query(Box::new(Query::submit(coordinator, &state.user, session, text)?))
            }
            Work::Metadata(asked) => {
                Task::Asking(Box::pin(lookup::answer(coordinator, state, asked.clone())))
            }
            Work::Prepare(sql) => {
                Task::Asking(Box::pin(lookup::describe(coordinator, state, sql.text.clone())))
            }
            Work::Execute(..) => {
                let message = "Trino takes a statement's parameters only in its text";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        })
    }

    fn poll_task(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event>> {
        loop {
            let event = match &mut self.task {
                Task::Query(query) => ready!(query.poll_next(cx))?,
                Task::Asking(answer) => {
                    self.task = Task::Answering(ready!(answer.as_mut().poll(cx))?.into());
                    continue;
                }
                Task::Answering(events) => {
                    Some(events.pop_front().unwrap_or_else(|| Event::End(Outcome::default())))
                }
                Task::Failed(error) => return Poll::Ready(Err(error.clone())),
                Task::None => None,
            };
            let idle = || Error::new(ErrorKind::Internal, "polled after the statement's end");
            return Poll::Ready(event.ok_or_else(idle));
        }
    }

    fn finish(&mut self, error: Option<&Error>) {
        self.task = Task::None;
        // Going on without the transaction would commit each later statement by itself.
        let is_forgotten =
            |error: &Error| self.transaction.is_some() && is_named(error, "UNKNOWN_TRANSACTION");
        self.is_lost = error.is_some_and(|error| is_outage(error) || is_forgotten(error));
        self.outages = self.coordinator.outages();
    }

    fn roll_back(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let (coordinator, transaction) = (self.coordinator.clone(), self.transaction.take());
        async move {
            let Some(state) = transaction else { return Ok(()) };
            let session = headers::session(&state)?;
            Query::submit(coordinator, &state.user, session, "ROLLBACK".into())?.rows().await?;
            Ok(())
        }
    }

    /// If this fails, Trino ends the transaction after its own idle time.
    fn abandon_transaction(&mut self) {
        let (limit, rollback) = (self.coordinator.limits.connect_timeout, self.roll_back());
        in_background(async move { drop(timeout(limit, rollback).await) });
    }
}

impl Connection for TrinoConnection {
    fn profile(&self) -> Arc<Profile> {
        self.profile.clone()
    }

    fn start(&mut self, state: &Arc<SessionState>, work: &Work) {
        self.state = state.clone();
        self.task = self.begin(work).unwrap_or_else(Task::Failed);
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event>> {
        let event = ready!(self.poll_task(cx));
        match &event {
            Ok(Event::Changed(SessionChange::EngineTransaction(transaction))) => {
                let is_ours = transaction.is_some() && !headers::is_trino_client(&self.state);
                self.transaction = is_ours.then(|| SessionState {
                    user: self.state.user.clone(),
                    transaction: transaction.clone(),
                    ..SessionState::default()
                });
            }
            Ok(Event::End(_)) => self.finish(None),
            Ok(_) => {}
            // Trino forgets a transaction whose end failed, and sends no header to say so.
            Err(error) if self.is_ending && error.native.is_some() => {
                (self.task, self.is_ending) = (Task::Failed(error.clone()), false);
                self.abandon_transaction();
                return Poll::Ready(Ok(Event::Changed(SessionChange::EngineTransaction(None))));
            }
            Err(error) => self.finish(Some(error)),
        }
        Poll::Ready(event)
    }

    fn cancel(&mut self) {
        match &mut self.task {
            Task::Query(query) => query.cancel(),
            Task::Asking(_) => {
                let error = Error::new(ErrorKind::Cancelled, "the statement was cancelled");
                self.task = Task::Failed(error.with_delivery(Delivery::Sent));
            }
            _ => {}
        }
    }

    /// One outage breaks all of a coordinator's connections that have nothing to lose, so that the
    /// pool looks at its backends anew and does not try each of those in turn.
    fn condition(&mut self) -> Condition {
        match &self.transaction {
            _ if self.is_lost => Condition::Broken,
            Some(_) => Condition::Pinned,
            None if self.outages != self.coordinator.outages() => Condition::Broken,
            None => Condition::Replaceable,
        }
    }

    fn reset(&mut self) -> BoxFuture<'_, Result<()>> {
        self.state = Arc::default();
        Box::pin(self.roll_back())
    }

    fn suits(&self, state: &SessionState) -> bool {
        state.transaction.as_ref().is_none_or(|open| open.backend == self.coordinator.address)
    }

    fn bookmark(&self) -> Option<Bookmark> {
        match &self.task {
            Task::Query(query) => query.bookmark(),
            _ => None,
        }
    }

    fn detach(&mut self) {
        if let Task::Query(query) = mem::replace(&mut self.task, Task::None) {
            query.detach();
        }
        self.finish(None);
    }
}

impl Drop for TrinoConnection {
    fn drop(&mut self) {
        if self.transaction.is_some() {
            self.abandon_transaction();
        }
    }
}

/// After any other text, such as a `ROLLBACK TO` that Trino refuses, the client is still in it.
fn ends_transaction(text: &Bytes) -> bool {
    lex(text.clone(), Lexing::new(Dialect::Trino)).is_ok_and(|(lexed, _)| {
        (lexed.is_keyword(0, "COMMIT") || lexed.is_keyword(0, "ROLLBACK"))
            && (1..lexed.tokens().len()).all(|token| lexed.is_keyword(token, "WORK"))
    })
}
