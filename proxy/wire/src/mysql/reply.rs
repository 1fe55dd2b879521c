//! A server's replies, as [`Event`]s.

use std::mem;
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use lakegate_model::{Chunk, Encoding, Error, ErrorKind, Event, Outcome, Result, Schema};

use super::frame::{HEADER, MAX_PAYLOAD, OUT_OF_ORDER, Span};
use super::response::{EOF, ERR, OK, deprecates_eof};
use super::schemas::schema_of;
use super::{Capabilities, ErrPacket, OkPacket, PrepareOk, Status, Tracked};
use crate::DecodeError;
use crate::reader::{Decoded, Reader};

const LOCAL_INFILE: u8 = 0xfb;
/// No server sends a longer packet: this is the most that `max_allowed_packet` can be.
const LIMIT: usize = 1 << 30;
/// A reply begins with an OK, an error or a count. Text in its place declares at least 2 MiB.
const OPENING_LIMIT: usize = 1 << 20;

/// The command that a reply answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// `COM_QUERY`, or any command that is answered with OK.
    Text,
    /// `COM_STMT_EXECUTE`.
    Binary,
    /// `COM_STMT_PREPARE`: `Parameters` and `Columns`, either of which may be empty, then `End`.
    Prepare,
}

/// Reads the replies of one connection. It never looks inside a row.
#[derive(Debug)]
pub struct ReplyDecoder {
    capabilities: Capabilities,
    state: State,
    encoding: Encoding,
    /// Unknown at the start of a reply, where it depends on the length of the command.
    sequence: Option<u8>,
    status: Status,
    prepared: PrepareOk,
    tracked: Vec<Tracked>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Done,
    Result,
    Columns(u16),
    Rows,
    Prepared,
    PreparedParameters,
    PreparedColumns,
    PreparedEnd,
}

enum Step {
    Yield(Event),
    Failed(ErrPacket),
    Continue,
    NeedMore,
}

impl ReplyDecoder {
    pub fn new(capabilities: Capabilities) -> Self {
        Self {
            capabilities,
            state: State::Done,
            encoding: Encoding::MysqlText,
            sequence: None,
            status: Status::empty(),
            prepared: PrepareOk::default(),
            tracked: Vec::new(),
        }
    }

    /// Starts on the next reply.
    pub fn expect(&mut self, reply: Expect) {
        (self.state, self.encoding) = match reply {
            Expect::Text => (State::Result, Encoding::MysqlText),
            Expect::Binary => (State::Result, Encoding::MysqlBinary),
            Expect::Prepare => (State::Prepared, Encoding::MysqlBinary),
        };
        self.sequence = None;
        self.tracked.clear();
    }

    /// Takes the next event off `buf`. `Ok(None)` asks for more bytes, unless [`Self::is_done`].
    ///
    /// An error of kind `Engine` is the server's own and ends the reply. After one of kind
    /// `EngineLost` the connection is of no more use.
    pub fn decode(&mut self, buf: &mut BytesMut) -> Result<Option<Event>> {
        loop {
            match self.step(buf) {
                Ok(Step::Yield(event)) => return Ok(Some(event)),
                Ok(Step::Continue) => {}
                Ok(Step::NeedMore) => return Ok(None),
                Ok(Step::Failed(error)) => return Err(error.into()),
                Err(cause) => {
                    let message = format!("the engine broke the MySQL protocol: {cause}");
                    return Err(Error::new(ErrorKind::EngineLost, message));
                }
            }
        }
    }

    /// Whether the reply has ended, with its last `End` or the server's error.
    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    /// The status in the last OK or EOF packet. An error carries none.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The id in the last reply to `COM_STMT_PREPARE`.
    pub fn statement_id(&self) -> u32 {
        self.prepared.statement_id
    }

    /// The session changes that this reply has reported so far.
    pub fn take_tracked(&mut self) -> Vec<Tracked> {
        mem::take(&mut self.tracked)
    }

    fn step(&mut self, buf: &mut BytesMut) -> Decoded<Step> {
        match self.state {
            State::Done => Ok(Step::NeedMore),
            State::Result | State::Prepared => self.control(buf),
            State::Rows => self.rows(buf),
            State::Columns(count) => self.definitions(buf, count, Event::Columns, State::Rows),
            State::PreparedParameters => {
                let count = self.prepared.parameters;
                self.definitions(buf, count, Event::Parameters, State::PreparedColumns)
            }
            State::PreparedColumns => {
                self.definitions(buf, self.prepared.columns, Event::Columns, State::PreparedEnd)
            }
            State::PreparedEnd => {
                self.state = State::Done;
                let (warning_count, native_status) =
                    (self.prepared.warnings.into(), self.status.bits());
                let outcome = Outcome { warning_count, native_status, ..Outcome::default() };
                Ok(Step::Yield(Event::End(outcome)))
            }
        }
    }

    /// Yields all the whole rows that have arrived, as one chunk.
    fn rows(&mut self, buf: &mut BytesMut) -> Decoded<Step> {
        let (mut end, mut rows) = (0, 0);
        while let Some(rest) = buf.get(end..)
            && let Ok(Some(span)) = Span::of(rest, LIMIT)
            && Some(span.sequence) == self.sequence
            && is_row(rest, span)
        {
            self.sequence = Some(span.next_sequence);
            end += span.length;
            rows += 1;
        }
        if rows == 0 {
            return self.control(buf);
        }
        let bytes = buf.split_to(end).freeze();
        Ok(Step::Yield(Event::Rows(Chunk { encoding: self.encoding, bytes, rows })))
    }

    /// Yields `count` definitions once they, and the EOF packet behind them, have all arrived.
    fn definitions(
        &mut self,
        buf: &mut BytesMut,
        count: u16,
        event: fn(Arc<Schema>) -> Event,
        next: State,
    ) -> Decoded<Step> {
        let has_eof = count > 0 && !deprecates_eof(self.capabilities);
        let (mut sequence, mut definitions_end, mut end) = (self.sequence, 0, 0);
        for index in 0..u32::from(count) + u32::from(has_eof) {
            let rest = &buf[end..];
            let Some(span) = Span::of(rest, MAX_PAYLOAD - 1)? else {
                return await_rest(rest, sequence);
            };
            if rest[..span.length].get(HEADER) == Some(&ERR) {
                buf.advance(end);
                return self.control(buf);
            }
            if Some(span.sequence) != sequence {
                return Err(OUT_OF_ORDER);
            }
            sequence = Some(span.next_sequence);
            end += span.length;
            if index < count.into() {
                definitions_end = end;
            } else if is_row(rest, span) {
                return Err(DecodeError::Invalid("no EOF packet follows the column definitions"));
            }
            if end > LIMIT {
                return Err(DecodeError::TooLarge { length: end, limit: LIMIT });
            }
        }
        let schema = schema_of(&buf[..definitions_end])?;
        buf.advance(end);
        (self.sequence, self.state) = (sequence, next);
        Ok(Step::Yield(event(schema)))
    }

    /// Reads a packet that is neither a row nor a definition.
    fn control(&mut self, buf: &mut BytesMut) -> Decoded<Step> {
        let limit = if self.sequence.is_none() { OPENING_LIMIT } else { LIMIT };
        let Some(span) = Span::of(buf, limit)? else { return await_rest(buf, self.sequence) };
        let payload = &buf[HEADER..span.length];
        let step = match (payload.first(), self.state) {
            // A server that is going down sends its error with any sequence id.
            (Some(&ERR), _) => {
                let error = ErrPacket::read(payload)?;
                self.state = State::Done;
                Step::Failed(error)
            }
            _ if self.sequence.is_some_and(|due| due != span.sequence) => return Err(OUT_OF_ORDER),
            (Some(&OK), State::Result) | (Some(&EOF), State::Rows) => self.end(payload)?,
            (Some(&OK), State::Prepared) => {
                self.prepared = PrepareOk::read(payload)?;
                self.state = State::PreparedParameters;
                Step::Continue
            }
            (Some(&LOCAL_INFILE), State::Result) => {
                return Err(DecodeError::Invalid("it asked for a local file, which is refused"));
            }
            (_, State::Result) => {
                let count = Reader::new(payload, "a column count").lenenc()?.try_into();
                let count = count.map_err(|_| DecodeError::Invalid("too many columns"))?;
                self.state = State::Columns(count);
                Step::Continue
            }
            _ => return Err(DecodeError::Invalid("a packet is of no kind that may come here")),
        };
        self.sequence = Some(span.next_sequence);
        buf.advance(span.length);
        Ok(step)
    }

    fn end(&mut self, payload: &[u8]) -> Decoded<Step> {
        let packet = OkPacket::read(payload, self.capabilities)?;
        let more_results = packet.status.contains(Status::SERVER_MORE_RESULTS_EXISTS);
        self.state = if more_results { State::Result } else { State::Done };
        self.status = packet.status;
        self.tracked.extend(packet.tracked);
        Ok(Step::Yield(Event::End(Outcome {
            affected_rows: packet.affected_rows,
            insert_id: packet.insert_id,
            info: packet.info,
            warning_count: packet.warnings.into(),
            more_results,
            native_status: packet.status.bits(),
            ..Outcome::default()
        })))
    }
}

/// Garbage declares a length that never comes, so a packet is judged as soon as it has begun.
fn await_rest(begun: &[u8], due: Option<u8>) -> Decoded<Step> {
    match (begun, due) {
        (&[_, _, _, sequence, first, ..], Some(due)) if sequence != due && first != ERR => {
            Err(OUT_OF_ORDER)
        }
        _ => Ok(Step::NeedMore),
    }
}

/// A row starts with the EOF marker only if its first cell is too long for one frame.
#[inline]
fn is_row(packet: &[u8], span: Span) -> bool {
    match packet.get(HEADER) {
        _ if span.length == HEADER => false,
        Some(&EOF) => span.length >= HEADER + MAX_PAYLOAD,
        first => first != Some(&ERR),
    }
}
