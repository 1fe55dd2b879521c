//! Prepared statements. A client's pool prepares the same ones on each of its connections, so a
//! worker's sessions share them, and an execution finds its statement in the CPU's caches.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use lakegate_model::{Location, Schema, Slots};
use lakegate_sql::Lexing;

use crate::decisions::Context;
use crate::reading::{Handler, Reading};

thread_local! {
    static OPEN: Slots<Weak<Statement>> = const { Slots::empty() };
}

pub struct Prepared {
    pub statement: Arc<Statement>,
    pub parameters: Arc<Schema>,
    pub columns: Arc<Schema>,
}

/// It holds nothing on an engine and nothing of its user, and is judged again at each execution.
pub struct Statement {
    pub(crate) reading: Reading,
    /// Its text, if it has variables: a date must not stay that of the day it was prepared.
    pub(crate) template: Option<Bytes>,
    /// Its names and quotes keep the meaning that they had when it was prepared.
    location: Location,
    lexing: Lexing,
}

impl Statement {
    pub(crate) fn new(reading: Reading, template: Option<Bytes>, context: &Context) -> Arc<Self> {
        let (location, lexing) = (context.location.clone(), context.lexing);
        let new = Arc::new(Self { reading, template, location, lexing });
        let share = |slot: &mut Option<Weak<Self>>| match slot.as_ref().and_then(Weak::upgrade) {
            Some(known) if known.is_like(&new) => known,
            _ => {
                *slot = Some(Arc::downgrade(&new));
                Arc::clone(&new)
            }
        };
        OPEN.with(|open| open.with_slot(new.reading.lexed.text(), share))
    }

    fn is_like(&self, other: &Self) -> bool {
        matches!(
            (&self.reading.handler, &other.reading.handler),
            (Handler::Engine, Handler::Engine)
        ) && self.reading.lexed == other.reading.lexed
            && self.template == other.template
            && self.location == other.location
            && self.lexing == other.lexing
    }

    pub(crate) fn restore(&self, context: &mut Arc<Context>) {
        if context.location != self.location || context.lexing != self.lexing {
            let context = Arc::make_mut(context);
            context.location.clone_from(&self.location);
            context.lexing = self.lexing;
        }
    }
}
