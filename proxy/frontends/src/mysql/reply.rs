//! A statement's events, as packets.

use std::sync::Arc;

use lakegate_gateway::Session;
use lakegate_model::{
    Chunk, Encoding, Error, ErrorKind, Event, Outcome, Result, Schema, SessionChange, Transaction,
};
use lakegate_wire::mysql::{
    Capabilities, OkPacket, Status, Tracked, append_packets, sequence_after, write_binary_rows,
    write_column_count, write_columns, write_text_rows,
};

use super::errors::Refusal;
use super::link::Link;

/// A chunk this long is worth a write of its own, to save copying it.
const DIRECT_SIZE: usize = 16 * 1024;

/// An outcome's status bits that describe a result, and not the engine's connection.
const RELAYED: Status = Status::SERVER_STATUS_NO_GOOD_INDEX_USED
    .union(Status::SERVER_STATUS_CURSOR_EXISTS)
    .union(Status::SERVER_STATUS_NO_INDEX_USED)
    .union(Status::SERVER_STATUS_DB_DROPPED)
    .union(Status::SERVER_QUERY_WAS_SLOW)
    .union(Status::SERVER_PS_OUT_PARAMS);

/// The answer to one statement, as far as it has got.
pub(super) struct Reply<'a> {
    session: &'a Session,
    capabilities: Capabilities,
    /// Of the rows that the client expects.
    encoding: Encoding,
    /// Of the result in progress.
    columns: Option<Arc<Schema>>,
    tracked: Vec<Tracked>,
}

impl<'a> Reply<'a> {
    pub fn new(session: &'a Session, capabilities: Capabilities, encoding: Encoding) -> Self {
        Self { session, capabilities, encoding, columns: None, tracked: Vec::new() }
    }

    /// Adds an event to the link's output, or returns its packets if they are to follow as they are.
    pub fn put(&mut self, link: &mut Link, event: Event) -> Result<Option<Chunk>> {
        match event {
            Event::Rows(chunk) => return self.put_rows(link, chunk),
            Event::Columns(schema) if !schema.columns.is_empty() => {
                link.put(|out| write_column_count(out, &schema));
                self.put_definitions(link, &schema);
                self.columns = Some(schema);
            }
            Event::End(outcome) => self.put_end(link, outcome)?,
            Event::Changed(SessionChange::Location(location)) => {
                self.tracked = vec![Tracked::Schema(location.schema)];
            }
            _ => {}
        }
        Ok(None)
    }

    pub fn put_definitions(&self, link: &mut Link, schema: &Schema) {
        write_columns(&mut link.output, &mut link.sequence, schema, link.metadata);
        if !schema.columns.is_empty() && !self.client_has(Capabilities::CLIENT_DEPRECATE_EOF) {
            link.put(|out| OkPacket::new(status(self.session)).write_eof(out, self.capabilities));
        }
    }

    fn put_rows(&self, link: &mut Link, chunk: Chunk) -> Result<Option<Chunk>> {
        let Some(schema) = &self.columns else {
            return Err(Error::new(ErrorKind::Internal, "a result has rows and no columns"));
        };
        let Link { output, sequence, .. } = link;
        if chunk.encoding != self.encoding {
            let batch = lakegate_wire::decode(&chunk, schema)?;
            match self.encoding {
                Encoding::MysqlBinary => write_binary_rows(output, sequence, &batch, schema)?,
                _ => write_text_rows(output, sequence, &batch),
            }
        } else if chunk.bytes.len() >= DIRECT_SIZE
            && let Some(next) = sequence_after(&chunk, *sequence)
        {
            *sequence = next;
            return Ok(Some(chunk));
        } else {
            append_packets(output, sequence, &chunk.bytes);
        }
        Ok(None)
    }

    fn put_end(&mut self, link: &mut Link, outcome: Outcome) -> Result<()> {
        let mut status =
            status(self.session) | (Status::from_bits_retain(outcome.native_status) & RELAYED);
        if outcome.more_results {
            let several =
                Capabilities::CLIENT_MULTI_RESULTS | Capabilities::CLIENT_MULTI_STATEMENTS;
            if !self.client_has(several) {
                let message = "the statement has several results, and this client takes only one";
                return Err(Refusal::SEVERAL_RESULTS.because(message));
            }
            status |= Status::SERVER_MORE_RESULTS_EXISTS;
        }
        let packet = OkPacket {
            affected_rows: outcome.affected_rows,
            insert_id: outcome.insert_id,
            status,
            warnings: outcome.warning_count.try_into().unwrap_or(u16::MAX),
            info: outcome.info,
            tracked: std::mem::take(&mut self.tracked),
        };
        match self.columns.take() {
            Some(_) => link.put(|out| packet.write_eof(out, self.capabilities)),
            None => {
                link.may_misescape = false;
                link.put(|out| packet.write(out, self.capabilities));
            }
        }
        Ok(())
    }

    fn client_has(&self, any: Capabilities) -> bool {
        self.capabilities.intersects(any)
    }
}

/// The session's state is the gateway's to tell: the engine's connection may be another next time.
pub(super) fn status(session: &Session) -> Status {
    let state = session.status();
    let mut status = match state.transaction {
        Transaction::None => Status::empty(),
        Transaction::Open => Status::SERVER_STATUS_IN_TRANS,
        Transaction::OpenReadOnly => {
            Status::SERVER_STATUS_IN_TRANS | Status::SERVER_STATUS_IN_TRANS_READONLY
        }
    };
    status.set(Status::SERVER_STATUS_AUTOCOMMIT, state.autocommit);
    status.set(Status::SERVER_STATUS_NO_BACKSLASH_ESCAPES, !state.backslash_escapes);
    status
}
