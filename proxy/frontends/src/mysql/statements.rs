//! A connection's prepared statements.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use lakegate_gateway::{Prepared, Request, Statement};
use lakegate_model::{Error, ErrorKind, Result};
use lakegate_wire::mysql::{Bindings, Capabilities, Execute, PrepareOk};

use super::errors::Refusal;
use crate::socket::Limit;

/// MariaDB's clients send this id with an execution that is pipelined behind its prepare.
const LATEST: u32 = u32::MAX;

pub(super) struct Statements {
    open: BTreeMap<u32, Open>,
    /// The id of the latest prepare, whether or not it succeeded.
    last_id: u32,
    most: usize,
    /// The bytes of long data held for all statements, and their limit.
    long_data: usize,
    long_data_limit: Limit,
    /// Likewise of their text.
    text: usize,
    text_limit: Limit,
}

struct Open {
    statement: Arc<Statement>,
    bindings: Bindings,
    text: usize,
    long_data: usize,
    /// Long data gets no answer, so its failure waits for the execution.
    failure: Option<Box<Error>>,
    has_cursor: bool,
}

impl Statements {
    pub fn new(most: usize, long_data_limit: Limit, text_limit: Limit) -> Self {
        let open = BTreeMap::new();
        Self { open, last_id: 0, most, long_data: 0, long_data_limit, text: 0, text_limit }
    }

    /// Gives the next statement its id, if there is room for it.
    pub fn reserve(&mut self, text: usize) -> Result<u32> {
        loop {
            self.last_id = self.last_id % (LATEST - 1) + 1;
            if !self.open.contains_key(&self.last_id) {
                break;
            }
        }
        if self.open.len() >= self.most {
            return Err(Refusal::TOO_MANY_STATEMENTS.because(format!(
                "this connection has {} prepared statements open; close some, or raise \
                 `mysql.max_prepared_statements`",
                self.most
            )));
        }
        if self.text + text > self.text_limit.bytes() {
            let excess = self.text_limit.exceeded_by("the text of the open prepared statements");
            return Err(Refusal::TOO_MANY_STATEMENTS.because(excess.message));
        }
        Ok(self.last_id)
    }

    pub fn insert(
        &mut self,
        statement_id: u32,
        text: usize,
        prepared: &Prepared,
    ) -> Result<PrepareOk> {
        let counts = (prepared.parameters.columns.len(), prepared.columns.columns.len());
        let (Ok(parameters), Ok(columns)) = (counts.0.try_into(), counts.1.try_into()) else {
            let message = "a prepared statement may have at most 65535 parameters and columns";
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        let (statement, bindings) = (Arc::clone(&prepared.statement), Bindings::new(parameters));
        let open =
            Open { statement, bindings, text, long_data: 0, failure: None, has_cursor: false };
        self.open.insert(statement_id, open);
        self.text += text;
        Ok(PrepareOk { statement_id, columns, parameters, warnings: 0 })
    }

    pub fn bind(&mut self, execute: &Execute, capabilities: Capabilities) -> Result<Request> {
        let open = self.get(execute.statement_id)?;
        // Even an execution that fails may carry the only copy of the types.
        let params = open.bindings.bind(&execute.block, capabilities);
        let request = match open.failure.take() {
            Some(failure) => Err(*failure),
            None => params.map_err(Error::from),
        };
        let request = request.map(|params| Request::Execute(Arc::clone(&open.statement), params));
        let freed = mem::take(&mut open.long_data);
        self.long_data -= freed;
        request
    }

    pub fn add_long_data(&mut self, id: u32, parameter: u16, data: &[u8]) {
        let (held, limit) = (self.long_data + data.len(), self.long_data_limit);
        let Ok(open @ Open { failure: None, .. }) = self.get(id) else { return };
        if held > limit.bytes() {
            open.failure = Some(Box::new(limit.exceeded_by("the long data")));
        } else if let Err(cause) = open.bindings.add_long_data(parameter, data) {
            open.failure = Some(Box::new(cause.into()));
        } else {
            open.long_data += data.len();
            self.long_data = held;
        }
    }

    /// Says whether it had one before.
    pub fn replace_cursor(&mut self, id: u32, has_cursor: bool) -> bool {
        self.get(id).is_ok_and(|open| mem::replace(&mut open.has_cursor, has_cursor))
    }

    /// Forgets a statement's long data and its cursor.
    pub fn reset(&mut self, id: u32) -> Result<()> {
        let open = self.get(id)?;
        open.bindings.clear_long_data();
        (open.failure, open.has_cursor) = (None, false);
        let freed = mem::take(&mut open.long_data);
        self.long_data -= freed;
        Ok(())
    }

    pub fn close(&mut self, id: u32) {
        if let Some(closed) = self.open.remove(&self.resolve(id)) {
            self.long_data -= closed.long_data;
            self.text -= closed.text;
        }
    }

    pub fn close_all(&mut self) {
        self.open.clear();
        (self.long_data, self.text) = (0, 0);
    }

    fn get(&mut self, id: u32) -> Result<&mut Open> {
        self.open.get_mut(&self.resolve(id)).ok_or_else(|| {
            Refusal::UNKNOWN_STATEMENT.because(format!("Unknown prepared statement handler ({id})"))
        })
    }

    fn resolve(&self, id: u32) -> u32 {
        if id == LATEST { self.last_id } else { id }
    }
}
