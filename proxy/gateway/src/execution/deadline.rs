use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep};

type Timer = Pin<Box<Sleep>>;

/// When a statement's time is up. It counts from the first attempt that has a limit.
#[derive(Default)]
pub(super) struct Deadline {
    began: Option<Instant>,
    timer: Option<Timer>,
}

impl Deadline {
    /// Borrows the session's `spare` timer if it has one.
    pub fn set(&mut self, limit: Option<Duration>, spare: &mut Option<Timer>) {
        // A limit too far off for the clock is none.
        let end =
            limit.and_then(|limit| self.began.get_or_insert_with(Instant::now).checked_add(limit));
        self.timer = end.map(|end| match self.timer.take().or_else(|| spare.take()) {
            Some(mut timer) => {
                timer.as_mut().reset(end);
                timer
            }
            None => Box::pin(tokio::time::sleep_until(end)),
        });
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.timer.as_mut().map_or(Poll::Pending, |timer| timer.as_mut().poll(cx))
    }

    pub fn left(&self) -> Option<Duration> {
        Some(self.timer.as_ref()?.deadline().saturating_duration_since(Instant::now()))
    }

    pub fn take_timer(&mut self) -> Option<Timer> {
        self.timer.take()
    }
}
