//! Prepared statements.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use lakegate_model::{Location, Schema};
use lakegate_sql::Lexing;

use crate::decisions::Context;
use crate::reading::Reading;

pub struct Prepared {
    pub statement: Arc<Statement>,
    pub parameters: Arc<Schema>,
    pub columns: Arc<Schema>,
}

/// It holds nothing on an engine, and is judged again at each execution.
pub struct Statement {
    pub(crate) reading: Reading,
    /// Its text, if it has variables: a date must not stay that of the day it was prepared.
    pub(crate) template: Option<Bytes>,
    /// Its names and quotes keep the meaning that they had when it was prepared.
    location: Location,
    lexing: Lexing,
    /// Those two are of this context. While the session still has it, they need not be compared.
    context: Weak<Context>,
}

impl Statement {
    pub(crate) fn new(reading: Reading, template: Option<Bytes>, context: &Arc<Context>) -> Self {
        let (location, lexing) = (context.location.clone(), context.lexing);
        Self { reading, template, location, lexing, context: Arc::downgrade(context) }
    }

    pub(crate) fn restore(&self, context: &mut Arc<Context>) {
        if !std::ptr::eq(self.context.as_ptr(), Arc::as_ptr(context))
            && (context.location != self.location || context.lexing != self.lexing)
        {
            let context = Arc::make_mut(context);
            context.location.clone_from(&self.location);
            context.lexing = self.lexing;
        }
    }
}
