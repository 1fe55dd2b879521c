//! Runs one piece of work after another on a session.
//!
//! Each is an *errand*: a future that has the session for its time, and stands still at each event
//! until the next is asked for. So nothing is fetched that nobody waits for.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use lakegate_model::{Error, ErrorKind, Event, Outcome, Result, SessionState, Work};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::session::Session;
use super::{tidy_up, work};
use crate::{BoxFuture, Condition, Connection, Profile};

pub struct HiveConnection {
    /// One of these two is present.
    session: Option<Box<Session>>,
    errand: Option<Errand>,
    profile: Arc<Profile>,
}

struct Errand {
    future: BoxFuture<'static, (Box<Session>, Result<Outcome>)>,
    caller: Arc<Caller>,
}

/// Whoever polls an errand, as the errand sees them.
#[derive(Default)]
pub struct Caller {
    event: Mutex<Option<Event>>,
    cancelled: watch::Sender<bool>,
}

impl HiveConnection {
    pub async fn open(session: Session, user: &str) -> Result<Self> {
        let (profile, user) = (session.profile.clone(), user.to_owned());
        let mut connection = Self { session: Some(Box::new(session)), errand: None, profile };
        connection.begin(|mut session, _| async move {
            let end = session.greet(&user).await;
            (session, end.map(|()| Outcome::default()))
        });
        connection.finish().await?;
        connection.profile = connection.session.as_ref().ok_or_else(out_of_turn)?.profile.clone();
        Ok(connection)
    }

    fn begin<F>(&mut self, errand: impl FnOnce(Box<Session>, Arc<Caller>) -> F)
    where
        F: Future<Output = (Box<Session>, Result<Outcome>)> + Send + 'static,
    {
        if let Some(session) = self.session.take() {
            let caller = Arc::<Caller>::default();
            self.errand =
                Some(Errand { future: Box::pin(errand(session, caller.clone())), caller });
        }
    }

    async fn finish(&mut self) -> Result<()> {
        while !matches!(poll_fn(|cx| self.poll_next(cx)).await?, Event::End(_)) {}
        Ok(())
    }
}

impl Connection for HiveConnection {
    fn profile(&self) -> Arc<Profile> {
        self.profile.clone()
    }

    fn start(&mut self, state: &Arc<SessionState>, work: &Work) {
        let (state, work) = (state.clone(), work.clone());
        self.begin(|mut session, caller| async move {
            let end = work::perform(&mut session, &state, &work, &caller).await;
            (session, end)
        });
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event>> {
        let errand = self.errand.as_mut().ok_or_else(out_of_turn)?;
        let Poll::Ready((session, end)) = errand.future.as_mut().poll(cx) else {
            return errand.caller.event.lock().take().map_or(Poll::Pending, |it| Ok(it).into());
        };
        (self.session, self.errand) = (Some(session), None);
        Poll::Ready(end.map(Event::End))
    }

    fn cancel(&mut self) {
        if let Some(errand) = &self.errand {
            errand.caller.cancelled.send_replace(true);
        }
    }

    fn condition(&mut self) -> Condition {
        self.session.as_mut().map_or(Condition::Broken, |session| session.condition())
    }

    fn reset(&mut self) -> BoxFuture<'_, Result<()>> {
        self.begin(|mut session, _| async move {
            let end = session.renew().await;
            (session, end.map(|()| Outcome::default()))
        });
        Box::pin(self.finish())
    }

    fn change_worker(&mut self) {
        if let Some(session) = &mut self.session {
            session.link.change_runtime();
        }
    }
}

/// An errand is seen through, since only its replies name what the engine has opened for it.
impl Drop for HiveConnection {
    fn drop(&mut self) {
        self.cancel();
        if let Some(Errand { mut future, caller }) = self.errand.take() {
            tidy_up(poll_fn(move |cx| {
                while future.as_mut().poll(cx).is_pending() {
                    if caller.event.lock().take().is_none() {
                        return Poll::Pending;
                    }
                }
                Poll::Ready(())
            }));
        }
    }
}

impl Caller {
    /// Returns when the event after this one is asked for.
    pub async fn give(&self, event: Event) {
        *self.event.lock() = Some(event);
        poll_fn(|_| if self.event.lock().is_some() { Poll::Pending } else { Poll::Ready(()) })
            .await;
    }

    pub fn has_cancelled(&self) -> bool {
        *self.cancelled.borrow()
    }

    pub async fn cancels(&self) {
        // It fails only without a sender.
        let _ = self.cancelled.subscribe().wait_for(|cancelled| *cancelled).await;
    }
}

fn out_of_turn() -> Error {
    Error::new(ErrorKind::Internal, "the Hive driver was used out of turn")
}
